"""Value an account at its marks: its equity and its agents' day."""

from decimal import Decimal

from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds, Pricing, any_price
from signoff_server.core.payoff import PAYOFFS
from signoff_server.core.records import Balance, MarginState, Position, Settlement
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Place, Snapshot
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.marketdata.marks import refresh_prices
from signoff_server.desk.posttrade.booking import book_settlement
from signoff_server.desk.posttrade.cash import check_cash, venue_cash_usd
from signoff_server.desk.posttrade.corporate_actions import check_counts
from signoff_server.desk.posttrade.fee_corrections import correct_fees
from signoff_server.desk.posttrade.owner_pnl import has_new_extreme, record_nets
from signoff_server.desk.posttrade.position_breaks import check_positions
from signoff_server.desk.risk.daily_loss import check_daily_loss, day_pnl, is_loss_to_record
from signoff_server.desk.risk.exposure import margined_markets_to_price
from signoff_server.store import account_values, books
from signoff_server.store.day_open import open_day
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasMargin, HasPositionLookup
from signoff_shared.clock import MINUTE_NS, utc_day
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO

RECORD_EVERY_NS = MINUTE_NS


async def value_account(
    desk: Desk, account: Account, started_at_ns: int, *, is_ledger_complete: bool
) -> None:
    """`started_at_ns` is from before the fills were read."""
    memory = account.books
    held, waited_on, pnl_day = await desk.store.read(lambda tx: _what_to_price(desk, tx, account))
    if pnl_day < utc_day(desk.clock()):
        await desk.store.write(lambda tx: _open_day(tx, account))
    memory.held_refs = held
    if not memory.is_synced and account.offers(HasPositionLookup):  # its list may hide winnings too
        memory.held_refs = held | await desk.store.read(lambda tx: books.markets_lately_won(tx, account.name))
    reading = await account.positions(fresh=True)
    balances, margin = await _read_money(account)
    at_venue = [position.market_ref for position in reading.value]
    ids = await ids_of(desk, account, [*at_venue, *sorted(held), *waited_on])
    positions = {(ids[each.market_ref], each.side): each for each in reading.value}

    await check_counts(desk, account, reading.value)
    priced = dict.fromkeys([*at_venue, *sorted(held)])
    await refresh_prices(desk, account, priced, waited_on, reading.value)
    if "fills" not in memory.unread and "settlements" not in memory.unread:
        gone = [ref for ref in sorted(held.difference(at_venue)) if ids[ref] not in memory.held_back]
        await _settle_ended(desk, account, {ref: ids[ref] for ref in gone}, reading.asked_at_ns)
    margined = [
        (position, names.contract_size)
        for (instrument_id, _), position in positions.items()
        if PAYOFFS[(names := desk.instrument_names[instrument_id]).kind].is_margined
    ]
    cash_usd = venue_cash_usd(balances, margin, margined) if balances is not None else None
    if "fills" not in memory.unread:
        comparable_usd = cash_usd if is_ledger_complete else None
        await correct_fees(desk, account, reading.value, comparable_usd, started_at_ns)
        await check_positions(desk, account, positions, started_at_ns)
    if cash_usd is not None and is_ledger_complete:
        await check_cash(desk, account, cash_usd, started_at_ns)

    # After a sleep across midnight, this pass has the new day's prices. The old day must not end at them.
    if max(pnl_day, utc_day(reading.asked_at_ns)) < utc_day(desk.clock()):
        await desk.store.write(lambda tx: _open_day(tx, account))

    def value(tx: Tx) -> tuple[Snapshot, bool, bool]:
        equity = _equity(desk, tx, account, positions, cash_usd, started_at_ns)
        if any(balance.has_unpriced_assets for balance in balances or []):
            equity = Bounds(equity.low, UNBOUNDED.high)
        snapshot = Snapshot(
            as_of_ns=reading.asked_at_ns,
            positions=reading.value,
            prices={ids[ref]: memory.prices[ref] for ref in priced if ref in memory.prices},
            cash_usd=None if balances is None else sum((each.available_usd for each in balances), ZERO),
            unredeemed_usd=None
            if balances is None
            else sum((each.unredeemed_usd for each in balances), ZERO),
            equity=equity,
            day_pnl=day_pnl(tx, account),
        )
        is_due = abs(tx.now_ns - (memory.recorded_at_ns or 0)) >= RECORD_EVERY_NS
        is_due = is_due or is_loss_to_record(desk, tx, account, snapshot.day_pnl)
        return snapshot, is_due, not is_due and has_new_extreme(tx, account.name, memory)

    account.snapshot, is_to_record, is_extreme = await desk.store.read(value)
    if is_to_record:
        await desk.store.write(lambda tx: _record(desk, tx, account))
    elif is_extreme:
        await desk.store.write(lambda tx: record_nets(tx, account.name, memory))


def load_marks(tx: Tx, account: Account) -> None:
    """Stored marks price nothing until their market is read. Then they stand in for a book that is wide."""
    for ref, (mark, kind) in account_values.stored_marks(tx, account.name).items():
        account.books.prices[ref] = Pricing(any_price(kind), mark.at_ns, mark)


def save_marks(tx: Tx, account: Account) -> None:
    """Those of the last pass. The first pass of a later day measures from them."""
    row = tx.get(AccountRow, account.name)
    if (snapshot := account.snapshot) and utc_day(snapshot.as_of_ns) <= row.pnl_day:
        account_values.store_marks(tx, row, snapshot.prices, snapshot.as_of_ns)


def _what_to_price(desk: Desk, tx: Tx, account: Account) -> tuple[set[str], list[str], str]:
    held = {holding.market_ref for holding in books.holdings(tx, account.name)}
    capped = [ref for ref in margined_markets_to_price(desk, tx, account) if ref not in held]
    return (
        held,
        [*books.markets_waited_on(tx, account.name), *capped],
        tx.get(AccountRow, account.name).pnl_day,
    )


def _open_day(tx: Tx, account: Account) -> None:
    save_marks(tx, account)
    open_day(tx, tx.get(AccountRow, account.name), utc_day(tx.now_ns))


async def _read_money(account: Account) -> tuple[list[Balance] | None, MarginState | None]:
    """The loss cap needs neither, so it is checked even when they cannot be read."""
    try:
        balances = (await account.shared("balances", account.venue.balances, fresh=True)).value
        margin = None
        if account.offers(HasMargin):
            margin = (await account.shared("margin", venue_with(account, HasMargin).margin, fresh=True)).value
    except Refusal as refusal:
        account.books.unread["cash"] = refusal.cause
        return None, None
    account.books.unread.pop("cash", None)
    return balances, margin


async def _settle_ended(desk: Desk, account: Account, gone: dict[str, int], valued_at_ns: int) -> None:
    """A venue with no list of settlements may still say how a market ended, once the position is `gone`.

    It is dated with this valuation, since a day that opens from that would else count it again.
    """
    ended = {
        instrument_id: Settlement(ref, market.settled_price, valued_at_ns)
        for ref, instrument_id in gone.items()
        if (market := account.last_market(ref)) and market.settled_price is not None
    }

    def book(tx: Tx) -> None:
        for instrument_id, settlement in ended.items():
            book_settlement(tx, account.name, instrument_id, settlement, is_undated=True)

    if ended:
        await desk.store.write(book)


def _equity(
    desk: Desk,
    tx: Tx,
    account: Account,
    positions: dict[Place, Position],
    cash_usd: Decimal | None,
    read_after_ns: int,
) -> Bounds:
    """The venue's cash and positions. Where those may not yet show a fill, the ledger's stand in."""
    if cash_usd is None:
        return UNBOUNDED
    row = tx.get(AccountRow, account.name)
    lately = books.cash_moved_since(tx, account.name, read_after_ns - account.capabilities.read_lag_ns)
    held = [
        (
            position.market_ref,
            side,
            position.count * names.contract_size,
            names.kind,
            instrument_id,
        )
        for (instrument_id, side), position in positions.items()
        for names in [desk.instrument_names[instrument_id]]
    ]
    if lately and row.cash_opened_at_ns is not None and row.positions_opened_at_ns is not None:
        expected_usd = row.cash_usd + row.unexplained_cash_usd
        cash_usd = expected_usd if abs(cash_usd - expected_usd) <= sum(lately.values()) else cash_usd
        held = [each for each in held if each[-1] not in lately] + [
            (each.market_ref, each.side, each.count * each.contract_size, each.kind, each.instrument_id)
            for each in books.holdings(tx, account.name)
            if each.instrument_id in lately
        ]
    equity = NOTHING + cash_usd
    for ref, side, units, kind, _ in held:
        equity += account.books.bounds(ref, side, kind).worth_usd(units)
    return equity


def _record(desk: Desk, tx: Tx, account: Account) -> None:
    save_marks(tx, account)
    record_nets(tx, account.name, account.books)
    if account.snapshot and (equity_usd := account.snapshot.equity.exact) is not None:
        account_values.store_equity(tx, account.name, equity_usd)
    tx.after_commit(lambda: setattr(account.books, "recorded_at_ns", tx.now_ns))
    check_daily_loss(desk, tx, account)
