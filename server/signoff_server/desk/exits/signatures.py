"""Read again what an operator signed, so that a stop or a flatten never rests on a row that can be edited."""

from contextlib import suppress

from pydantic import ValidationError

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import signature_stands
from signoff_server.store.records import EntryRow
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Signed, Statement


def signed_statement(desk: Desk, tx: Tx, seq: int) -> Statement | None:
    """That of a journal entry. `None` unless it is signed with a key that still stands."""
    entry = tx.find(EntryRow, seq)
    with suppress(ValidationError):
        signed = Signed.model_validate(entry.data.get("signed") if entry else None)
        statement = Statement.model_validate_json(signed.statement)
        if signature_stands(tx, statement.operator, signed) and statement.server_id == desk.server_id:
            return statement
    return None
