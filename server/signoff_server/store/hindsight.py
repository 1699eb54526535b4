"""What declined orders would have made, and how forecasts scored. Their markets are followed to the end."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import BigInteger, String, bindparam, delete, func, select
from sqlmodel import col

from signoff_server.core.marks import any_price
from signoff_server.core.scoring import brier
from signoff_server.store.records import (
    CorporateActionRow,
    DeclinedRow,
    FollowedRow,
    ForecastRow,
    InstrumentRow,
    LegRow,
    RequestRow,
)
from signoff_server.store.scores import is_in_books
from signoff_server.store.tables import DeclinedTable, FollowedTable, ForecastTable, LegTable, every
from signoff_server.store.tx import Tx
from signoff_shared.money import MICRO, NANO, ONE, ZERO
from signoff_shared.orders import State, is_long, on_side

_DECLINED = (State.REJECTED, State.EXPIRED)


class Declined(NamedTuple):
    """An owner's declined orders that had a book to fill against."""

    requests: int = 0
    filled_requests: int = 0  # those of which something would have filled
    settled_usd: Decimal = ZERO  # what those in markets that have settled would have made


class Unsettled(NamedTuple):
    """What an owner's declined orders would still hold in one market."""

    owner: str
    instrument_id: int
    yes_units: Decimal
    cost_usd: Decimal


class Forecasts(NamedTuple):
    markets: int
    brier: Decimal
    market_brier: Decimal


_ACCOUNT, _SINCE_NS = bindparam("account", type_=String), bindparam("since_ns", type_=BigInteger)
_ASKER, _UNITS = col(DeclinedTable.agent), col(DeclinedTable.yes_units)
_IS_DECLINED_SINCE = (col(DeclinedTable.account) == _ACCOUNT, col(DeclinedTable.asked_at_ns) >= _SINCE_NS)
_REQUESTS = func.count(col(DeclinedTable.request_id).distinct())
_DECLINED_TOTALS = (
    select(_ASKER, _REQUESTS, _REQUESTS.filter(_UNITS != ZERO), func.sum(col(DeclinedTable.settled_usd)))
    .where(*_IS_DECLINED_SINCE)
    .group_by(_ASKER)
)
_SAME_SIZE = (_ASKER, col(DeclinedTable.instrument_id), _UNITS)  # a database cannot add up exact text
_UNSETTLED = (
    select(*_SAME_SIZE, func.count(), func.sum(col(DeclinedTable.cost_usd)))
    .where(*_IS_DECLINED_SINCE, col(DeclinedTable.settled_usd).is_(None))
    .group_by(*_SAME_SIZE)
)
_FORECASTS = (
    select(col(ForecastTable.agent), func.count())
    .add_columns(func.sum(col(ForecastTable.brier)), func.sum(col(ForecastTable.market_brier)))
    .where(col(ForecastTable.account) == _ACCOUNT, col(ForecastTable.settled_at_ns) >= _SINCE_NS)
    .group_by(col(ForecastTable.agent))
)
_FOLLOWED = every(FollowedRow).where(col(FollowedTable.account) == _ACCOUNT)


def note_outcome(tx: Tx, request: RequestRow, leg: LegRow, was: State) -> None:
    """Call this when a leg's state has changed."""
    if was in _DECLINED and (row := tx.find(DeclinedRow, leg.id)):  # after a rollback, it was sent after all
        tx.delete(row)
    is_forecast = was is State.PENDING and leg.probability is not None
    is_declined = leg.state in _DECLINED and leg.fillable_count is not None
    if not (is_forecast or is_declined) or not is_in_books(tx, request):
        return
    instrument = tx.get(InstrumentRow, leg.instrument_id)
    if is_declined:
        tx.add(_as_if_filled(request, leg, instrument))
    is_to_follow = (is_declined and leg.fillable_count) or (is_forecast and instrument.kind == "event")
    if is_to_follow and tx.find(FollowedRow, instrument.id) is None:
        bounds = any_price(instrument.kind)
        tx.add(FollowedRow(instrument_id=instrument.id, account=request.account, **vars(bounds)))


def followed(tx: Tx, account: str) -> list[FollowedRow]:
    return tx.load(FollowedRow, _FOLLOWED, account=account)


def settle(tx: Tx, instrument_id: int, yes_price: Decimal) -> None:
    """Fix what a market's declined orders would have made, score its forecasts, and follow it no more."""
    if (market := tx.find(FollowedRow, instrument_id)) is None:
        return
    is_here = col(DeclinedTable.instrument_id) == instrument_id
    for row in tx.all(DeclinedRow, is_here, col(DeclinedTable.settled_usd).is_(None)):
        row.settled_usd = row.yes_units * yes_price - row.cost_usd
    if tx.get(InstrumentRow, instrument_id).kind == "event" and yes_price in (ZERO, ONE):
        _score_forecasts(tx, market, yes_price)
    tx.delete(market)


def convert(tx: Tx, action: CorporateActionRow) -> None:
    """What declined orders would have bought goes through a split or a symbol change, as a lot does."""
    if action.ratio is None or (market := tx.find(FollowedRow, action.instrument_id)) is None:
        return
    is_here = col(DeclinedTable.instrument_id) == action.instrument_id
    for row in tx.all(DeclinedRow, is_here, col(DeclinedTable.settled_usd).is_(None)):
        if row.asked_at_ns < action.at_ns:
            row.instrument_id = action.new_instrument_id
            row.yes_units = (row.yes_units * action.ratio).quantize(NANO)
    tx.delete(market)
    unpriced = vars(any_price("spot"))
    tx.find_or_add(FollowedRow(instrument_id=action.new_instrument_id, account=action.account, **unpriced))


def declined(tx: Tx, account: str, since_ns: int) -> dict[str | None, Declined]:
    found = tx.values(_DECLINED_TOTALS, account=account, since_ns=since_ns)
    return {agent: Declined(requests, filled, usd or ZERO) for agent, requests, filled, usd in found}


def unsettled(tx: Tx, account: str, since_ns: int) -> list[Unsettled]:
    sums: dict[tuple[str, int], tuple[Decimal, Decimal]] = {}
    for agent, market_id, units, orders, usd in tx.values(_UNSETTLED, account=account, since_ns=since_ns):
        all_units, cost_usd = sums.get((agent, market_id), (ZERO, ZERO))
        sums[agent, market_id] = all_units + units * orders, cost_usd + usd
    return [Unsettled(*key, *held) for key, held in sums.items()]


def forecasts(tx: Tx, account: str, since_ns: int) -> dict[str | None, Forecasts]:
    """The mean scores over the markets that have settled since then."""
    return {
        agent: Forecasts(markets, (own / markets).quantize(MICRO), (theirs / markets).quantize(MICRO))
        for agent, markets, own, theirs in tx.values(_FORECASTS, account=account, since_ns=since_ns)
    }


def clear(tx: Tx, account: str) -> None:
    for table in (DeclinedTable, FollowedTable, ForecastTable):
        tx.execute(delete(table).where(col(table.account) == account))


def _as_if_filled(request: RequestRow, leg: LegRow, instrument: InstrumentRow) -> DeclinedRow:
    """In YES terms, where selling YES and buying NO are both negative. So a sale is set against keeping."""
    units = (leg.fillable_count or ZERO) * instrument.contract_size
    yes_units = units if is_long(leg.side, leg.action) else -units
    return DeclinedRow(
        leg_id=leg.id,
        request_id=request.id,
        account=request.account,
        agent=request.agent,
        instrument_id=instrument.id,
        asked_at_ns=request.created_at_ns,
        yes_units=yes_units,
        cost_usd=yes_units * on_side(leg.fillable_price or ZERO, leg.side) + (leg.fillable_fee_usd or ZERO),
        settled_usd=None if units else ZERO,
    )


def _score_forecasts(tx: Tx, market: FollowedRow, outcome: Decimal) -> None:
    """A market counts once for an agent, with the mean of its scores there, however often it asked."""
    pairs: dict[str, list[tuple[Decimal, Decimal]]] = defaultdict(list)
    is_here = (col(LegTable.state).in_(State), col(LegTable.instrument_id) == market.instrument_id)
    for leg in tx.all(LegRow, *is_here, col(LegTable.probability).is_not(None)):
        request, own, theirs = tx.get(RequestRow, leg.request_id), leg.probability, leg.mark_when_asked
        if own is not None and theirs is not None and is_in_books(tx, request):
            pairs[request.agent].append((on_side(own, leg.side), on_side(theirs, leg.side)))
    for agent, given in pairs.items():
        row = tx.find_or_add(
            ForecastRow(
                instrument_id=market.instrument_id,
                agent=agent,
                account=market.account,
                settled_at_ns=tx.now_ns,
            )
        )
        row.brier, row.market_brier = (brier(chances, outcome) for chances in zip(*given, strict=True))
