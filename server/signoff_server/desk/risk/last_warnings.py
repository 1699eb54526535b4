"""A waiting request's warnings against its markets as they were last read, with no call to a venue."""

from pydantic import JsonValue

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.risk.pretrade import PretradeCheck, last_snapshot
from signoff_server.store.records import InstrumentRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.views import OrderWarning


def last_warnings(
    desk: Desk, tx: Tx, pretrade: PretradeCheck, stored: StoredRequest
) -> list[OrderWarning] | None:
    """`None` if one of its markets has not been read since the server started."""
    request, account, candidates = stored.request, desk.accounts.get(stored.request.account), []
    for leg in stored.legs:
        ref = tx.get(InstrumentRow, leg.instrument_id).ref
        snapshot = last_snapshot(account, ref, tx.now_ns) if account else None
        if snapshot is None:
            return None
        candidates.append(pretrade.candidate(leg.approved_terms, snapshot, request.id))
    return pretrade.warnings(
        request.agent, candidates, [], request.id, [leg.mark_when_asked for leg in stored.legs]
    )


def warnings_data(warnings: list[OrderWarning] | None) -> dict[str, JsonValue]:
    """For the journal entry that ends a request's wait, from which its story tells them."""
    return {"warnings": [warning.model_dump() for warning in warnings]} if warnings else {}
