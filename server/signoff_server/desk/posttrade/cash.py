"""Compare the ledger's cash with the venue's."""

from collections import Counter
from decimal import Decimal

from signoff_server.core.records import Balance, MarginState, Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Gap
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.store import books
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import MINUTE_NS
from signoff_shared.money import CENT, MICRO, ZERO, plain, usd

_MOST_GAPS_KEPT = 200


def venue_cash_usd(
    balances: list[Balance], margin: MarginState | None, margined: list[tuple[Position, Decimal]]
) -> Decimal | None:
    """All of the account's dollars, as if its `margined` positions had been paid for in full.

    Venues differ in when they move a margined gain into cash. This figure moves only by what is traded and
    paid. Each position comes with its contract size.
    """
    cash_usd = margin.equity_usd if margin else ZERO
    for balance in balances:
        if balance.wallet == "spot" or margin is None:
            cash_usd += balance.total_usd + balance.unredeemed_usd + (balance.unconverted_usd or ZERO)
    sizes = {position.market_ref: size for position, size in margined}
    held = (
        [(each.market_ref, each.count, each.mark) for each in margin.positions]
        if margin
        else [(each.market_ref, each.count, each.average_price) for each, _ in margined]
    )
    for ref, count, price in held:
        if price is None or ref not in sizes:
            return None
        cash_usd -= count * sizes[ref] * price
    return cash_usd.quantize(MICRO)


async def check_cash(desk: Desk, account: Account, at_venue_usd: Decimal, read_after_ns: int) -> None:
    """A difference is recorded once it has lasted. It is not booked, so a late fill or payment ends it."""
    memory, shown_at_ns = account.books, read_after_ns - account.capabilities.read_lag_ns

    def look(tx: Tx) -> tuple[Decimal, Decimal, bool, bool]:
        row = tx.get(AccountRow, account.name)
        gap_usd = at_venue_usd - row.cash_usd
        may_lag = bool(gap_usd and books.cash_moved_since(tx, account.name, shown_at_ns))
        return gap_usd, row.unexplained_cash_usd, row.cash_opened_at_ns is not None, may_lag

    gap_usd, recorded_usd, is_open, may_lag = await desk.store.read(look)
    if is_open and abs(gap_usd - recorded_usd) < CENT:
        memory.cash_gap = None
        memory.cash_gaps_seen.clear()
        return
    memory.cash_gap = gap = Gap.followed(
        memory.cash_gap, (at_venue_usd, gap_usd), desk.clock(), shown_at_ns, may_lag=may_lag
    )
    memory.cash_gaps_seen[gap_usd] += 1
    memory.cash_gaps_seen = Counter(dict(memory.cash_gaps_seen.most_common(_MOST_GAPS_KEPT)))
    [(usual_gap_usd, times)] = memory.cash_gaps_seen.most_common(1)
    is_explained, is_usual = abs(gap_usd) < CENT, gap_usd == usual_gap_usd and times >= 3

    def is_due(tx: Tx) -> bool:
        if at_venue_usd - tx.get(AccountRow, account.name).cash_usd != gap_usd:  # a fill was booked meanwhile
            return False
        moved_usd = books.cash_moved_since(tx, account.name, shown_at_ns)
        # An account that never stops trading never stands still. Its true gap is the one that keeps coming
        # back. One that is small enough to be only a lagging read must do so for longer.
        may_be_lag = abs(gap_usd - recorded_usd) <= sum(moved_usd.values())
        has_recurred = is_usual and shown_at_ns - gap.since_ns >= (10 if may_be_lag else 1) * MINUTE_NS
        if is_open:
            return is_explained or gap.has_stood_still(shown_at_ns) or has_recurred
        # The cash that a sale brought, or a settlement, depends on what the account came with.
        if tx.get(AccountRow, account.name).positions_opened_at_ns is None:
            return False
        has_moved = moved_usd or books.own_orders_filled_since(tx, account.name, shown_at_ns)
        return (has_recurred or not has_moved) and not books.sends_in_doubt(tx, account.name)

    def record(tx: Tx) -> None:
        row = tx.get(AccountRow, account.name)
        if not is_due(tx):
            return
        if not is_open:
            row.cash_usd, row.cash_opened_at_ns = at_venue_usd - row.unexplained_cash_usd, tx.now_ns
            return
        row.unexplained_cash_usd = ZERO if is_explained else gap_usd
        more = "more" if gap_usd > 0 else "less"
        summary = (
            f"The cash of {account.name} agrees with the venue again"
            if is_explained
            else f"{account.name} has {usd(abs(gap_usd))} {more} cash than its fills and payments explain"
        )
        amount_usd = plain(row.unexplained_cash_usd)
        tx.record("cash.gap", SIGNOFF, summary, account=account.name, data={"amount_usd": amount_usd})

    if await desk.store.read(is_due):
        await desk.store.write(record)
