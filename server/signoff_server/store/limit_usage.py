"""How much of the caps is taken. Reservations are summed from the legs, so they cannot drift from them."""

from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, String, and_, bindparam, distinct, func, select, true
from sqlmodel import col

from signoff_server.core.lifecycle import GUESS_WATCHED_NS, RESERVING
from signoff_server.core.risk_state import Tally
from signoff_server.store.columns import is_among
from signoff_server.store.tables import IS_RESTING, DayTable, LegTable, OrderTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.api.views import Usage
from signoff_shared.clock import DAY_NS, MINUTE_NS, utc_day
from signoff_shared.money import ZERO
from signoff_shared.orders import State

_AGENT, _ACCOUNT = bindparam("agent", type_=String), bindparam("account", type_=String)


def _sums(owner: type[RequestTable | DayTable], usd: Decimal, auto_usd: Decimal) -> list[ColumnElement[Any]]:
    """One for each `Usage` of a `Tally`, in its order."""
    return [
        func.sum(col(usd)).filter(col(owner.agent) == _AGENT),
        func.sum(col(auto_usd)).filter(col(owner.agent) == _AGENT),
        func.sum(col(usd)).filter(col(owner.account) == _ACCOUNT),
        func.sum(col(usd)).filter(col(owner.mode) == "live"),
    ]


# An operator says that it was placed, and the venue has not shown it.
IS_SAID_TO_REST = and_(
    col(LegTable.was_guessed),
    col(LegTable.changed_at_ns) > bindparam("now_ns", type_=BigInteger) - GUESS_WATCHED_NS,
    col(LegTable.refusal_code).is_(None),
)
_IS_AGENTS = col(RequestTable.agent) == _AGENT
_RESERVED = (
    select(
        *_sums(RequestTable, LegTable.charge_usd, LegTable.auto_charge_usd),
        func.count().filter(_IS_AGENTS),
        func.count(distinct(col(RequestTable.id))).filter(_IS_AGENTS, col(LegTable.state) == State.PENDING),
    )
    .join_from(LegTable, RequestTable)
    .where(is_among(col(LegTable.state), *RESERVING), col(LegTable.request_id) != bindparam("leaving_out"))
    .subquery()
)
_USED = (
    select(
        *_sums(DayTable, DayTable.used_usd, DayTable.auto_used_usd),
        func.sum(col(DayTable.orders)).filter(col(DayTable.agent) == _AGENT),
    )
    # Tomorrow has use only if the clock was set back. What passes now may then be sent after midnight.
    .where(col(DayTable.day).between(bindparam("today"), bindparam("tomorrow")))
    .subquery()
)
_RESTING = select(func.count()).where(IS_RESTING, col(OrderTable.agent) == _AGENT)
# A filter and not a condition, or the search would go through all of the agent's requests.
_SAID_TO_REST = (
    select(func.count().filter(_IS_AGENTS)).join_from(LegTable, RequestTable).where(IS_SAID_TO_REST)
)
# One statement, since an overview asks for each agent and the store may be on another machine.
_THIS_MINUTE = (
    select(func.count().label("requests"), func.min(col(RequestTable.created_at_ns)).label("oldest_ns"))
    .where(_IS_AGENTS, col(RequestTable.created_at_ns) > bindparam("minute_ago_ns"))
    .subquery()
)
_TALLY = (
    select(_USED, _RESERVED, _RESTING.scalar_subquery() + _SAID_TO_REST.scalar_subquery(), _THIS_MINUTE)
    .join_from(_USED, _RESERVED, true())
    .join(_THIS_MINUTE, true())
)


def tally(tx: Tx, *, agent: str = "", account: str = "", leaving_out: int = 0) -> Tally:
    """`leaving_out` is a request that is being weighed against the rest."""
    days = {"today": utc_day(tx.now_ns), "tomorrow": utc_day(tx.now_ns + DAY_NS)}
    [row] = tx.values(
        _TALLY,
        agent=agent,
        account=account,
        leaving_out=leaving_out,
        now_ns=tx.now_ns,
        minute_ago_ns=tx.now_ns - MINUTE_NS,
        **days,
    )
    *used, orders_today = row[: len(_USED.c)]
    *reserved, reserved_orders, waiting, resting, requests, oldest_ns = row[len(_USED.c) :]
    daily, auto_daily, account_daily, live_daily = (
        Usage(used_usd=used_usd or ZERO, reserved_usd=reserved_usd or ZERO)
        for used_usd, reserved_usd in zip(used, reserved, strict=True)
    )
    return Tally(
        daily=daily,
        auto_daily=auto_daily,
        account_daily=account_daily,
        live_daily=live_daily,
        orders_today=orders_today or 0,
        open_orders=resting + reserved_orders,
        reserved_orders=reserved_orders,
        waiting=waiting,
        writes_this_minute=requests,
        writes_reset_at_ns=(oldest_ns or tx.now_ns) + MINUTE_NS,
    )
