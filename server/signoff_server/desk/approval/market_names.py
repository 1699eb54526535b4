"""Keep the name that a ticket shows for a market the one that the venue gives it, and in the journal."""

from collections.abc import Sequence

from pydantic import JsonValue

from signoff_server.core.market import Market
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.views import as_instrument_view, instrument_view
from signoff_server.store.records import InstrumentRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Decision
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.proposal import MarketName
from signoff_shared.text import clip


def names_of(markets: Sequence[Market]) -> list[MarketName]:
    return [MarketName(symbol=market.symbol, title=market.title) for market in markets]


def check_named_as_signed(action: Decision, markets: Sequence[Market]) -> None:
    if action.markets != names_of(markets):
        named = "; ".join(f"{market.symbol}, {clip(market.title, 200)}" for market in markets)
        cause = f"The ticket did not name the market as the venue does: {named}. Nothing was sent."
        raise Refusal(Code.REVIEW_AGAIN, cause, warnings=[])


async def correct_names(desk: Desk, stored: StoredRequest, markets: Sequence[Market]) -> None:
    """For the next ticket."""
    known = await desk.store.read(lambda tx: [instrument_view(tx, leg.instrument_id) for leg in stored.legs])
    if [MarketName(symbol=each.symbol, title=each.title) for each in known] != names_of(markets):
        await desk.store.write(lambda tx: take_names(desk, tx, stored, markets))


def take_names(desk: Desk, tx: Tx, stored: StoredRequest, markets: Sequence[Market]) -> list[JsonValue]:
    """Correct the stored name of each leg's market. Returns the names, for the journal."""
    for leg, market in zip(stored.legs, markets, strict=True):
        known = instrument_view(tx, leg.instrument_id)
        if (known.symbol, known.title) != (market.symbol, market.title):
            _rename(desk, tx, tx.get(InstrumentRow, leg.instrument_id), market)
    return [name.model_dump() for name in names_of(markets)]


def note_renaming(desk: Desk, tx: Tx, stored: StoredRequest, markets: Sequence[Market]) -> None:
    names = take_names(desk, tx, stored, markets)
    if stored.recorded_names(tx) not in (None, names):
        summary = f"is on a market that the venue has renamed: {'; '.join(each.title for each in markets)}"
        stored.record(tx, "request.renamed", SIGNOFF, summary, {"markets": names})


def _rename(desk: Desk, tx: Tx, row: InstrumentRow, market: Market) -> None:
    row.symbol, row.title = market.symbol, market.title
    view = as_instrument_view(row)
    tx.after_commit(lambda: desk.instrument_views.update({view.instrument_id: view}))
