"""The day's P&L of an account's agents, or of one agent, and the caps on it, which latch reduce-only."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from pydantic import JsonValue

from signoff_server.core.limits import NEAR_LIMIT, day_over_accounts, is_loss_spent
from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds, any_price
from signoff_server.core.payoff import PAYOFFS
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Books
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.risk.mass_cancel import impose, own_halt
from signoff_server.store import books
from signoff_server.store.books import Holding
from signoff_server.store.day_open import opening_unrealised_of
from signoff_server.store.instruments import instruments_by_ref
from signoff_server.store.records import AccountRow, AgentRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc_day
from signoff_shared.money import MICRO, ONE, ZERO, plain, usd
from signoff_shared.policy import AccountLimits, AgentPolicy, Scope


def unrealised(holding: Holding, price: Bounds) -> Bounds:
    if holding.cost is None:
        return UNBOUNDED
    return price.worth_usd(holding.count * holding.contract_size) + -holding.cost * holding.contract_size


def has_traded_unlike_shares(tx: Tx, account_name: str, memory: Books) -> bool:
    """Until a split is booked, a sale of the new shares is set against the cost of the old."""
    doubts = memory.actions.awaited | memory.actions.miscounted
    return bool(doubts) and any(
        books.last_trade_at_ns(tx, each.id) >= doubts[each.ref].since_ns
        for each in instruments_by_ref(tx, account_name, list(doubts))
    )


def day_pnl(tx: Tx, account: Account, agent: str | None = None) -> Bounds:
    """What the agents, or one, realised today after fees and funding, and how far their open lots moved."""
    row, memory = tx.get(AccountRow, account.name), account.books
    if has_traded_unlike_shares(tx, account.name, memory):
        return UNBOUNDED
    if agent:
        net_usd = books.owner_net_usd(tx, row, agent, row.day_opened_at_ns)
        pnl = NOTHING + net_usd + -opening_unrealised_of(tx, row, agent)
    else:
        pnl = NOTHING + books.agents_net_today_usd(tx, row) + -row.opening_unrealised_usd
    held = [each for each in books.holdings(tx, account.name) if each.owner and agent in (None, each.owner)]
    for holding in held:
        pnl += unrealised(holding, memory.bounds(holding.market_ref, holding.side, holding.kind))
    for holding in books.agents_missing_today(tx, row):
        if agent in (None, holding.owner):
            pnl += unrealised(holding, any_price(holding.kind))
    may_owe_funding = "payments" in memory.unread and any(PAYOFFS[each.kind].is_margined for each in held)
    # What could not be read may hold a further loss. The loss that is known still spends the cap.
    is_incomplete = may_owe_funding or not memory.unread.keys().isdisjoint(("fills", "a fill", "settlements"))
    return Bounds(UNBOUNDED.low, pnl.high) if is_incomplete else pnl


def agent_day_pnl(desk: Desk, tx: Tx, agent: str, account_names: Sequence[str]) -> Bounds:
    accounts = [desk.accounts[name] for name in account_names if name in desk.accounts]
    return day_over_accounts([(each.mode, _agents_day_on(tx, each, agent)) for each in accounts])


def is_valued_today(account: Account, now_ns: int) -> bool:
    snapshot = account.snapshot
    return bool(snapshot and not account.problem and utc_day(snapshot.as_of_ns) == utc_day(now_ns))


def is_loss_to_record(desk: Desk, tx: Tx, account: Account, pnl: Bounds) -> bool:
    """`pnl` is the account's."""
    return any(
        day.is_near_cap_anew(tx.now_ns) or (day.has_lost(ONE) and not _is_latched(desk, day.scope))
        for day in _capped_days(desk, tx, account, pnl)
    )


def check_daily_loss(desk: Desk, tx: Tx, account: Account) -> None:
    for day in _capped_days(desk, tx, account, day_pnl(tx, account)):
        if day.is_near_cap_anew(tx.now_ns):
            agent = day.scope.agent
            who = f"Agent {agent} has" if agent else f"The agents on {account.name} have"
            summary = f"{who} lost over {NEAR_LIMIT:.0%} of its daily loss cap"
            data: dict[str, JsonValue] = {
                "loss_usd": plain(-day.pnl.high.quantize(MICRO)),
                "cap_usd": plain(day.cap_usd),
            }
            tx.record("limit.near", SIGNOFF, summary, agent=agent, account=account.name, data=data)
            tx.after_commit(partial(day.noted_on.update, {day.scope.label: utc_day(tx.now_ns)}))
        if day.has_lost(ONE) and not _is_latched(desk, day.scope):
            latch_if_loss_spent(desk, tx, day.scope)


def latch_if_loss_spent(desk: Desk, tx: Tx, scope: Scope) -> None:
    """An account's or an agent's. Only if it is spent even at the best prices that are possible."""
    day = None
    if scope.agent and (agent := tx.find(AgentRow, scope.agent)):
        day = _agents_day(desk, tx, agent.name, agent.accounts, AgentPolicy.model_validate(agent.policy))
    elif (account := desk.accounts.get(scope.account or "")) and account.snapshot and _is_open(tx, account):
        day = _accounts_day(tx, account, day_pnl(tx, account))
    if day and day.has_lost(ONE):
        loss = ("" if day.pnl.exact is not None else "at least ") + usd(-day.pnl.high)
        reason = f"Today's loss of {loss} has reached the cap of {usd(day.cap_usd)}."
        impose(desk, tx, own_halt(scope, "reduce_only", reason, tx.now_ns))


@dataclass(frozen=True)
class _CappedDay:
    scope: Scope
    cap_usd: Decimal
    pnl: Bounds
    noted_on: dict[str, str]  # see `Books.loss_noted_on`

    def has_lost(self, share: Decimal) -> bool:
        return is_loss_spent(self.pnl.high, share * self.cap_usd)

    def is_near_cap_anew(self, now_ns: int) -> bool:
        return self.noted_on.get(self.scope.label) != utc_day(now_ns) and self.has_lost(NEAR_LIMIT)


def _capped_days(desk: Desk, tx: Tx, account: Account, pnl: Bounds) -> list[_CappedDay]:
    agents = [each for each in desk.principals.agents.values() if account.name in each.accounts]
    days = [_agents_day(desk, tx, each.agent, each.accounts, each.policy) for each in agents]
    return [day for day in (_accounts_day(tx, account, pnl), *days) if day]


def _accounts_day(tx: Tx, account: Account, pnl: Bounds) -> _CappedDay | None:
    if (
        cap_usd := AccountLimits.model_validate(tx.get(AccountRow, account.name).limits).max_daily_loss_usd
    ) is None:
        return None
    return _CappedDay(Scope(account=account.name), cap_usd, pnl, account.books.loss_noted_on)


def _agents_day(
    desk: Desk, tx: Tx, agent: str, account_names: Sequence[str], policy: AgentPolicy
) -> _CappedDay | None:
    first = next((desk.accounts[name] for name in account_names if name in desk.accounts), None)
    if policy.max_daily_loss_usd is None or first is None:
        return None
    pnl = agent_day_pnl(desk, tx, agent, account_names)
    return _CappedDay(Scope(agent=agent), policy.max_daily_loss_usd, pnl, first.books.loss_noted_on)


def _agents_day_on(tx: Tx, account: Account, agent: str) -> Bounds:
    """An account that cannot be read may hide a further loss, and does not hide one on another account."""
    if _is_open(tx, account):
        pnl = day_pnl(tx, account, agent)
        return pnl if is_valued_today(account, tx.now_ns) else Bounds(UNBOUNDED.low, pnl.high)
    row = tx.get(AccountRow, account.name)
    holds = any(each.owner == agent for each in books.holdings(tx, account.name))
    return (
        UNBOUNDED
        if holds or books.owner_net_usd(tx, row, agent, row.valued_at_ns)
        else Bounds(UNBOUNDED.low, ZERO)
    )


def _is_open(tx: Tx, account: Account) -> bool:
    """Whether its books have begun today."""
    return tx.get(AccountRow, account.name).pnl_day >= utc_day(tx.now_ns)


def _is_latched(desk: Desk, scope: Scope) -> bool:
    """On its own scope: resuming a wider halt must not lift it."""
    return any(halt.scope == scope for halt in desk.halt_state.halts)
