"""The agents' P&L of the day on an account, and the cap on their loss, which latches it reduce-only."""

from decimal import Decimal

from signoff_server.core.limits import NEAR_LIMIT, is_loss_spent
from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds, any_price
from signoff_server.core.payoff import PAYOFFS
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.risk.limit_usage import account_limits
from signoff_server.desk.risk.mass_cancel import impose, own_halt
from signoff_server.store import books
from signoff_server.store.books import Holding
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc_day
from signoff_shared.money import ONE, usd
from signoff_shared.policy import Scope


def unrealised(holding: Holding, price: Bounds) -> Bounds:
    if holding.cost is None:
        return UNBOUNDED
    return price.worth_usd(holding.count * holding.contract_size) + -holding.cost * holding.contract_size


def day_pnl(tx: Tx, account: Account) -> Bounds:
    """What the agents realised today after fees and funding, and how far their open lots moved."""
    row, memory = tx.get(AccountRow, account.name), account.books
    pnl = NOTHING + books.agents_net_today_usd(tx, row) + -row.opening_unrealised_usd
    held = [holding for holding in books.holdings(tx, account.name) if holding.owner]
    for holding in held:
        pnl += unrealised(holding, memory.bounds(holding.market_ref, holding.side, holding.kind))
    for holding in books.agents_missing_today(tx, row):
        pnl += unrealised(holding, any_price(holding.kind))
    may_owe_funding = "payments" in memory.unread and any(PAYOFFS[each.kind].is_margined for each in held)
    # What could not be read may hold a further loss. The loss that is known still spends the cap.
    is_incomplete = may_owe_funding or not memory.unread.keys().isdisjoint(("fills", "a fill", "settlements"))
    return Bounds(UNBOUNDED.low, pnl.high) if is_incomplete else pnl


def is_loss_to_record(desk: Desk, tx: Tx, account: Account, pnl: Bounds) -> bool:
    return _is_near_cap_anew(tx, account, pnl) or (
        _has_lost(tx, account, pnl, ONE) and not _is_latched(desk, account)
    )


def check_daily_loss(desk: Desk, tx: Tx, account: Account) -> None:
    if _is_near_cap_anew(tx, account, day_pnl(tx, account)):
        summary = f"The agents on {account.name} have lost over {NEAR_LIMIT:.0%} of its daily loss cap"
        tx.record("limit.near", SIGNOFF, summary, account=account.name)
        tx.after_commit(lambda: setattr(account.books, "loss_noted_on", utc_day(tx.now_ns)))
    if not _is_latched(desk, account):
        latch_if_loss_spent(desk, tx, account)


def latch_if_loss_spent(desk: Desk, tx: Tx, account: Account) -> None:
    """Only if it is spent even at the best prices that are possible."""
    is_today = account.snapshot and tx.get(AccountRow, account.name).pnl_day >= utc_day(tx.now_ns)
    if is_today and _has_lost(tx, account, pnl := day_pnl(tx, account), ONE):
        loss = ("" if pnl.exact is not None else "at least ") + usd(-pnl.high)
        cap = usd(account_limits(tx, account.name).max_daily_loss_usd)
        reason = f"Today's loss of {loss} has reached the cap of {cap}."
        impose(desk, tx, own_halt(Scope(account=account.name), "reduce_only", reason, tx.now_ns))


def _has_lost(tx: Tx, account: Account, pnl: Bounds, share: Decimal) -> bool:
    cap_usd = account_limits(tx, account.name).max_daily_loss_usd
    return cap_usd is not None and is_loss_spent(pnl.high, share * cap_usd)


def _is_near_cap_anew(tx: Tx, account: Account, pnl: Bounds) -> bool:
    return account.books.loss_noted_on != utc_day(tx.now_ns) and _has_lost(tx, account, pnl, NEAR_LIMIT)


def _is_latched(desk: Desk, account: Account) -> bool:
    """On its own scope: resuming a wider halt must not lift it."""
    return any(halt.scope.account == account.name for halt in desk.halt_state.halts)
