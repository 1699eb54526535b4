"""One request, from proposal to fills, and what it has made."""

from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.context.views import fill_view, request_view
from signoff_server.store import books, journal
from signoff_server.store.records import FillRow, InstrumentRow, LotRow
from signoff_server.store.request_result import lots_left_of, postings_of
from signoff_server.store.tx import Tx
from signoff_shared.api.views import Made, OrderWarning, Story
from signoff_shared.journal import Entry
from signoff_shared.money import ZERO


async def get_story(desk: Desk, pending_id: int) -> Story:
    def read(tx: Tx) -> Story:
        stored = find_request(tx, pending_id)
        fills, entries = books.fills_of_request(tx, pending_id), journal.entries(tx, request_id=pending_id)
        return Story(
            now_ns=tx.now_ns,
            request=request_view(tx, stored),
            warned=_warned(entries),
            entries=entries,
            fills=[fill_view(tx, fill) for fill in fills],
            made=_made(desk, tx, fills) if fills else None,
        )

    return await desk.store.read(read)


def _warned(entries: list[Entry]) -> list[OrderWarning]:
    """Each in the words that it last had."""
    recorded = [
        OrderWarning.model_validate(warning)
        for entry in entries
        if isinstance(warnings := entry.data.get("warnings"), list)
        for warning in warnings
    ]
    return list({warning.name: warning for warning in recorded}.values())


def _made(desk: Desk, tx: Tx, fills: list[FillRow]) -> Made:
    postings, lots = postings_of(tx, fills), lots_left_of(tx, fills)
    realised_usd = sum((posting.realised_usd for posting in postings), ZERO)
    fees_usd = sum((posting.fee_usd for posting in postings), ZERO)
    unrealised = sum((_unrealised(desk, tx, lot) for lot in lots), NOTHING)
    return Made(
        realised_usd=realised_usd,
        fees_usd=fees_usd,
        held_count=sum((abs(lot.count) for lot in lots), ZERO),
        unrealised_range=unrealised.view(),
        net_range=(unrealised + (realised_usd - fees_usd)).view(),
    )


def _unrealised(desk: Desk, tx: Tx, lot: LotRow) -> Bounds:
    instrument = tx.get(InstrumentRow, lot.instrument_id)
    if lot.price is None or (account := desk.accounts.get(instrument.account)) is None:
        return UNBOUNDED
    prices = account.books.bounds(instrument.ref, lot.side, instrument.kind)
    return (prices + -lot.price).worth_usd(lot.count * instrument.contract_size)
