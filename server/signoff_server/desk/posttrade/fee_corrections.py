"""Correct estimated fees from the venue's positions and cash, which show at once what it took.

The fill itself is changed and posted again, so the fee is its owners', and a rebuild finds it there.
"""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from signoff_server.core.fee_estimates import BookedFee, collect, explain_exactly, spread
from signoff_server.core.lots import coin_fee_usd
from signoff_server.core.records import FeeEstimate, Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.risk.stops import follow_position
from signoff_server.store import books, fee_estimates, ledger
from signoff_server.store.records import AccountRow, FeeEstimateRow, FillRow, InstrumentRow, OrderRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS, MINUTE_NS
from signoff_shared.money import CENT, MICRO, NANO, ZERO, plain, quantity, usd
from signoff_shared.text import trader_name

# A fee that is not as scheduled may have been set by a fill or a payment that was yet to be listed. For a
# minute it can move again. After that it can only go back to the schedule, and at last not at all.
# One that the venue has not taken at all stays owed until then.
MOVABLE_FOR_NS, KEPT_FOR_NS = MINUTE_NS, 7 * DAY_NS
_SURE_AFTER_PASSES = 3

Estimated = list[tuple[FeeEstimateRow, FillRow]]
Step = Callable[[], None]


async def correct_fees(
    desk: Desk, account: Account, positions: list[Position], cash_usd: Decimal | None, read_after_ns: int
) -> None:
    """Without `cash_usd`, only the fees in coins are looked at."""
    shown_at_ns = read_after_ns - account.capabilities.read_lag_ns

    def plan(tx: Tx) -> list[Step]:
        groups: dict[int | None, Estimated] = defaultdict(list)
        for estimate, fill in fee_estimates.of_account(tx, account.name):
            groups[fill.instrument_id if estimate.is_in_coin else None].append((estimate, fill))
        if not groups:
            return []
        row, steps = tx.get(AccountRow, account.name), []
        lately = books.cash_moved_since(tx, account.name, shown_at_ns)
        for instrument_id, estimated in groups.items():
            if instrument_id is not None:
                ref = tx.get(InstrumentRow, instrument_id).ref
                gap = sum((each.count for each in positions if each.market_ref == ref), ZERO)
                gap -= sum(each.count for each in books.holdings_in(tx, instrument_id))
                may_lag = instrument_id in lately or instrument_id in account.books.held_back
                steps += _steps(tx, estimated, gap, ZERO, shown_at_ns, may_lag=may_lag)
            elif cash_usd is not None and row.cash_opened_at_ns is not None:
                gap, known_gap = cash_usd - row.cash_usd, row.unexplained_cash_usd
                # An account that never stops trading is never still, but its true gap keeps coming back.
                may_lag = bool(lately) and account.books.cash_gaps_seen[gap] < _SURE_AFTER_PASSES
                steps += _steps(tx, estimated, gap, known_gap, shown_at_ns, may_lag=may_lag)
        return steps

    def write(tx: Tx) -> None:
        for step in plan(tx):
            step()

    if await desk.store.read(plan):
        await desk.store.write(write)


def _steps(
    tx: Tx, estimated: Estimated, gap: Decimal, known_gap: Decimal, shown_at_ns: int, *, may_lag: bool
) -> list[Step]:
    """`gap` is what the venue has beyond the ledger. The `known_gap` in it is on show, and is no fee."""
    fees = [_booked(*each) for each in estimated]
    if gap in (ZERO, known_gap):
        steps: list[Step] = []
        for (row, fill), fee in zip(estimated, fees, strict=True):
            age_ns = shown_at_ns - fill.at_ns
            if age_ns > KEPT_FOR_NS or (age_ns >= 0 and fee.is_as_scheduled and not gap):
                steps.append(partial(tx.delete, row))
            elif age_ns > MOVABLE_FOR_NS and row.least != row.most and (row.is_in_coin or not fee.is_owed):
                steps.append(partial(_fix, row, fee.amount))
        return steps
    # All may have been put off schedule together, by one payment that has now been listed.
    restored = [
        fee
        if fee.is_as_scheduled
        else BookedFee(row.as_maker if fill.is_maker else row.as_taker, fee.estimate)
        for (row, fill), fee in zip(estimated, fees, strict=True)
    ]
    back = sum(fee.amount for fee in restored) - sum(fee.amount for fee in fees)
    amounts = explain_exactly(restored, known_gap - gap - back) or explain_exactly(fees, known_gap - gap)
    if not amounts and known_gap:  # it may have been explained, all but a fee's part in it
        amounts = explain_exactly(fees, -gap)
    if not amounts and not may_lag and not estimated[0][0].is_in_coin:
        amounts = collect(fees, [each.amount for each in restored], known_gap - gap, MICRO)
    if not amounts and not may_lag:
        amounts = spread(fees, known_gap - gap, NANO if estimated[0][0].is_in_coin else MICRO)
    return [
        partial(_correct, tx, row, fill, amount - fee.amount)
        for (row, fill), fee, amount in zip(estimated, fees, amounts or [], strict=False)
        if amount != fee.amount
    ]


def _booked(row: FeeEstimateRow, fill: FillRow) -> BookedFee:
    amount = fill.fee_count if row.is_in_coin else fill.fee_usd - _coin_fee_usd(fill)
    return BookedFee(amount, FeeEstimate(row.as_taker, row.as_maker, row.least, row.most))


def _coin_fee_usd(fill: FillRow) -> Decimal:
    return coin_fee_usd(fill.fee_count, fill.price or ZERO)


def _fix(row: FeeEstimateRow, amount: Decimal) -> None:
    row.least = row.most = amount


def _correct(tx: Tx, row: FeeEstimateRow, fill: FillRow, change: Decimal) -> None:
    before_usd, before_count = fill.fee_usd, fill.fee_count
    if row.is_in_coin:
        in_dollars_usd = fill.fee_usd - _coin_fee_usd(fill)
        fill.fee_count += change
        fill.fee_usd = in_dollars_usd + _coin_fee_usd(fill)
    else:
        fill.fee_usd += change
    fee = _booked(row, fill)
    row.least, row.most = min(row.least, fee.amount), max(row.most, fee.amount)
    if fee.is_as_scheduled and row.as_maker != row.as_taker:
        fill.is_maker = fee.amount == row.as_maker
    ledger.post_fill(tx, fill)
    follow_position(tx, fill.instrument_id)
    if row.is_in_coin or abs(change) >= CENT:
        instrument = tx.get(InstrumentRow, fill.instrument_id)
        was, estimate = usd(fill.fee_usd), usd(before_usd)
        if row.is_in_coin:
            was, estimate = f"{quantity(fill.fee_count)} {instrument.unit}", quantity(before_count)
        tx.record(
            "fee.corrected",
            SIGNOFF,
            f"{trader_name(fill.agent)}: the fee on a trade of {instrument.symbol} was {was}, not {estimate}",
            request_id=tx.get(OrderRow, fill.order_id).request_id if fill.order_id else None,
            agent=fill.agent,
            account=fill.account,
            data={"fill_id": fill.id, "fee_usd": plain(fill.fee_usd), "fee_count": plain(fill.fee_count)},
        )
