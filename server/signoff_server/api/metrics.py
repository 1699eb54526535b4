"""The overview, as Prometheus reads it. A figure that is unknown is left out, never given as zero."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from signoff_shared.api.views import Overview
from signoff_shared.clock import SECOND_NS
from signoff_shared.orders import State

_LIMIT = ("scope", "name", "limit")
_BOUND = ("account", "bound")
# Each metric's meaning, and its labels.
METRICS: dict[str, tuple[str, tuple[str, ...]]] = {
    "limit_used": ("How much of a limit is used or reserved", _LIMIT),
    "limit_cap": ("The limit", _LIMIT),
    "waiting_requests": ("Requests that wait for a decision", ()),
    "oldest_waiting_seconds": ("How long the oldest has waited", ()),
    "unknown_requests": ("Requests that may or may not have been placed", ("account",)),
    "unconfirmed_cancels": ("Orders that are to be canceled and still rest", ("account",)),
    "account_locked": ("1 if its key is sealed, and waits for `signoff unlock`", ("account",)),
    "venue_up": ("1 if the venue answered the last reconciliation", ("account", "venue", "mode")),
    "venue_data_age_seconds": ("The age of the account's figures", ("account",)),
    "equity_usd": ("The account's equity; its ends differ while a position has no price", _BOUND),
    "day_pnl_usd": ("The P&L of the account's agents today", _BOUND),
    "unexplained_cash_usd": ("The venue's cash beyond what the books explain", ("account",)),
    "position_breaks": ("Position changes that no fill explains", ("account",)),
    "halts": ("Halts in force", ("level",)),
    "deadman_tripped": ("1 if it fired and has not been armed since", ("agent",)),
    "store_up": ("1 if the store can be written", ()),
}

Sample = tuple[str, tuple[str, ...], Decimal | float]


def exposition(overview: Overview | None) -> bytes:
    """With no overview, because the store cannot be read, it says only that."""
    samples: list[Sample] = [("store_up", (), 0)]
    if overview:
        samples = [*_states(overview), *_limits(overview), *_books(overview)]
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(name, meaning, labels, namespace="signoff", registry=registry)
        for name, (meaning, labels) in METRICS.items()
        if overview or name == "store_up"
    }
    for name, labels, value in samples:
        (gauges[name].labels(*labels) if labels else gauges[name]).set(float(value))
    return generate_latest(registry)


def _states(overview: Overview) -> Iterator[Sample]:
    oldest_ns = min((request.created_at_ns for request in overview.waiting), default=overview.now_ns)
    yield "waiting_requests", (), len(overview.waiting)
    yield "oldest_waiting_seconds", (), (overview.now_ns - oldest_ns) / SECOND_NS
    yield "store_up", (), overview.store_problem is None
    for level in ("halted", "reduce_only"):
        yield "halts", (level,), sum(halt.level == level for halt in overview.halts)
    unknown = Counter(request.account for request in overview.in_flight if request.state is State.UNKNOWN)
    uncanceled = Counter(order.account for order in overview.orders if order.cancel_reason)
    for account in overview.accounts:
        yield "unknown_requests", (account.name,), unknown[account.name]
        yield "unconfirmed_cancels", (account.name,), uncanceled[account.name]
        yield "account_locked", (account.name,), account.locked
        is_up = account.as_of_ns is not None and account.problem is None
        yield "venue_up", (account.name, account.venue, account.mode), is_up
        if account.as_of_ns is not None:
            yield "venue_data_age_seconds", (account.name,), (overview.now_ns - account.as_of_ns) / SECOND_NS
    for agent in overview.agents:
        if not agent.revoked:
            yield "deadman_tripped", (agent.name,), agent.deadman.tripped


def _books(overview: Overview) -> Iterator[Sample]:
    for account in overview.accounts:
        yield "unexplained_cash_usd", (account.name,), account.unexplained_cash_usd
        yield "position_breaks", (account.name,), len(account.position_breaks)
        for name, amount in (("equity_usd", account.equity_range), ("day_pnl_usd", account.day_pnl_range)):
            for bound, end_usd in (("low", amount.low_usd), ("high", amount.high_usd)):
                if end_usd is not None:
                    yield name, (account.name, bound), end_usd


def _limits(overview: Overview) -> Iterator[Sample]:
    uses: list[tuple[str, str, str, Decimal | int | None, Decimal | int | None]] = [
        ("desk", "live", "daily_usd", overview.live_daily.taken_usd, overview.limits.max_live_daily_usd)
    ]
    for account in overview.accounts:
        loss_usd = None if account.day_pnl_usd is None else max(-account.day_pnl_usd, Decimal(0))
        uses += [
            ("account", account.name, "daily_usd", account.daily.taken_usd, account.limits.max_daily_usd),
            ("account", account.name, "daily_loss_usd", loss_usd, account.limits.max_daily_loss_usd),
            ("account", account.name, "event_usd", account.largest_event_usd, account.limits.max_event_usd),
        ]
    for agent in (agent for agent in overview.agents if not agent.revoked):
        policy, open_orders = agent.policy, agent.open_orders + agent.reserved_orders
        loss = agent.day_pnl_range.as_loss if agent.day_pnl_range else None
        loss_usd = loss.low_usd if loss and loss.low_usd == loss.high_usd else None
        exposure_usd = agent.exposure.taken_usd if agent.exposure else None
        uses += [
            ("agent", agent.name, "daily_loss_usd", loss_usd, policy.max_daily_loss_usd),
            ("agent", agent.name, "exposure_usd", exposure_usd, policy.max_exposure_usd),
            ("agent", agent.name, "daily_usd", agent.daily.taken_usd, policy.max_daily_usd),
            ("agent", agent.name, "auto_daily_usd", agent.auto_daily.taken_usd, policy.auto_daily_usd),
            ("agent", agent.name, "open_orders", open_orders, policy.max_open_orders),
            ("agent", agent.name, "waiting", agent.waiting, policy.max_waiting),
        ]
    for *labels, used, cap in uses:
        for name, value in (("limit_used", used), ("limit_cap", cap)):
            if value is not None:
                yield name, tuple(map(str, labels)), value
