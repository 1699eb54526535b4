"""Read again what an operator signed, so that a stop or a flatten never rests on a row that can be edited."""

from contextlib import suppress

from pydantic import ValidationError

from signoff_server.desk.context.desk import Desk
from signoff_server.store.records import EntryRow, OperatorRow
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Signed, Statement
from signoff_shared.signing import is_signed_by


def signed_statement(desk: Desk, tx: Tx, seq: int) -> Statement | None:
    """That of a journal entry. `None` unless it is signed with a key that still stands."""
    entry = tx.find(EntryRow, seq)
    with suppress(ValidationError):
        signed = Signed.model_validate(entry.data.get("signed") if entry else None)
        statement = Statement.model_validate_json(signed.statement)
        signer = tx.find(OperatorRow, statement.operator)
        key = signer.public_key if signer and not signer.revoked else None
        if key and is_signed_by(signed, key) and statement.server_id == desk.server_id:
            return statement
    return None
