"""All that is current, for operators. It asks no venue, so none can delay it."""

from signoff_server.core.alert_wording import open_alerts
from signoff_server.core.events import usage_of
from signoff_server.core.lifecycle import IN_FLIGHT
from signoff_server.core.marks import UNBOUNDED
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import deadman_view, order_view, request_view, waits_for_open
from signoff_server.desk.queries.positions import differences, position_breaks, position_views
from signoff_server.desk.queries.stops import with_stops
from signoff_server.desk.risk.daily_loss import agent_day_pnl
from signoff_server.desk.risk.exposure import agent_stakes, largest_event_usd
from signoff_server.desk.risk.last_warnings import last_warnings
from signoff_server.desk.risk.limit_usage import account_limits, desk_limits
from signoff_server.desk.risk.pretrade import PretradeCheck
from signoff_server.store.limit_usage import tally
from signoff_server.store.orders import resting_ids
from signoff_server.store.principals import all_agents
from signoff_server.store.records import AccountRow, AgentRow, OrderRow
from signoff_server.store.requests import StoredRequest, last_ended, requests_by_id, requests_in, waiting_ids
from signoff_server.store.resting import orders_by_id
from signoff_server.store.tx import Tx
from signoff_shared.api.views import AccountView, AgentView, OrderView, OrderWarning, Overview
from signoff_shared.policy import AgentPolicy
from signoff_shared.text import clip

RECENT_REQUESTS = 20
_NOT_READ_YET = OrderWarning(name="no_quote", text="There is no quote, so the price cannot be checked")


async def get_overview(desk: Desk, most: int | None = None) -> Overview:
    """With `most`, it lists only so many waiting requests and resting orders, and counts them all."""
    return await desk.store.read(lambda tx: _overview(desk, tx, most))


def agent_view(desk: Desk, tx: Tx, agent: AgentRow) -> AgentView:
    name, account = agent.name, desk.accounts.get(agent.accounts[0])
    taken, policy = tally(tx, agent=name), AgentPolicy.model_validate(agent.policy)
    day_pnl = exposure = None
    if policy.max_daily_loss_usd is not None and not agent.revoked:
        day_pnl = agent_day_pnl(desk, tx, name, agent.accounts).view()
    if policy.max_exposure_usd is not None and not agent.revoked:
        exposure = usage_of(agent_stakes(desk, tx, name, agent.accounts))
    return AgentView(
        name=name,
        account=agent.accounts[0],
        more_accounts=agent.accounts[1:],
        mode=account.mode if account else None,
        toolset=agent.toolset,
        policy=policy,
        revoked=agent.revoked,
        state=desk.halt_state.state(name, agent.accounts[0]),
        daily=taken.daily,
        auto_daily=taken.auto_daily,
        day_pnl_range=day_pnl,
        exposure=exposure,
        orders_today=taken.orders_today,
        open_orders=taken.open_orders - taken.reserved_orders,
        reserved_orders=taken.reserved_orders,
        waiting=taken.waiting,
        deadman=deadman_view(agent, tx.now_ns),
        last_seen_ns=desk.last_seen_ns.get(name, agent.last_seen_ns),
    )


def _overview(desk: Desk, tx: Tx, most: int | None) -> Overview:
    pretrade = PretradeCheck(tx)
    request_ids = waiting_ids(tx)
    order_ids, unconfirmed = resting_ids(tx)
    waiting, orders = requests_by_id(tx, request_ids[:most]), orders_by_id(tx, order_ids[:most])
    in_flight, recent = requests_in(tx, *IN_FLIGHT), last_ended(tx, RECENT_REQUESTS)
    overview = Overview(
        now_ns=tx.now_ns,
        head=tx.head(),
        state=desk.halt_state.state(None, ""),
        halts=desk.halt_state.halts,
        store_problem=desk.store.problem,
        alerts=[],
        waiting_count=len(request_ids),
        resting_count=len(order_ids),
        waiting=[request_view(tx, stored, _warnings(desk, tx, pretrade, stored)) for stored in waiting],
        in_flight=[request_view(tx, stored) for stored in in_flight],
        recent=[request_view(tx, stored) for stored in recent],
        orders=[_resting_view(desk, tx, orders[order_id]) for order_id in order_ids[:most]],
        positions=[
            view
            for account in desk.accounts.values()
            for view in with_stops(desk, tx, account, position_views(desk, tx, account))
        ],
        agents=[agent_view(desk, tx, row) for row in all_agents(tx)],
        accounts=[_account_view(desk, tx, account) for account in desk.accounts.values()],
        limits=desk_limits(desk, tx),
        live_daily=tally(tx).live_daily,
    )
    return overview.model_copy(update={"alerts": list(open_alerts(overview, unconfirmed))})


def _resting_view(desk: Desk, tx: Tx, order: OrderRow) -> OrderView:
    view = order_view(tx, order)
    waits = waits_for_open(desk, view)
    return view.model_copy(update={"waits": waits}) if waits else view


def _warnings(desk: Desk, tx: Tx, pretrade: PretradeCheck, stored: StoredRequest) -> list[OrderWarning]:
    warnings = last_warnings(desk, tx, pretrade, stored)
    return [_NOT_READ_YET] if warnings is None else warnings


def _account_view(desk: Desk, tx: Tx, account: Account) -> AccountView:
    snapshot, row = account.snapshot, tx.get(AccountRow, account.name)
    breaks, limits = position_breaks(tx, row), account_limits(tx, account.name)
    equity, day_pnl = (snapshot.equity, snapshot.day_pnl) if snapshot else (UNBOUNDED, UNBOUNDED)
    return AccountView(
        name=account.name,
        venue=account.venue_name,
        mode=account.mode,
        simulated=account.capabilities.simulated,
        trades_only_spot=account.capabilities.trades_only_spot,
        can_trade=account.can_trade,
        locked=account.is_locked,
        state=desk.halt_state.state(None, account.name),
        problem=account.problem,
        as_of_ns=snapshot.as_of_ns if snapshot else None,
        cash_usd=snapshot.cash_usd if snapshot else None,
        unredeemed_usd=snapshot.unredeemed_usd if snapshot else None,
        equity_usd=equity.exact,
        equity_range=equity.view(),
        day_pnl_usd=day_pnl.exact,
        day_pnl_range=day_pnl.view(),
        unexplained_cash_usd=row.unexplained_cash_usd,
        position_breaks=breaks,
        differences=differences(row, breaks),
        unread=[]
        if account.problem
        else [
            f"{clip(what, 80)} could not be read: {clip(why, 200)}"
            for what, why in dict(account.books.unread).items()
        ]
        + list(dict.fromkeys(clip(each.why, 200) for each in account.books.actions.doubts.values())),
        daily=tally(tx, account=account.name).account_daily,
        limits=limits,
        largest_event_usd=None if limits.max_event_usd is None else largest_event_usd(tx, account),
        protection=account.capabilities.protection,
        flattening=[" ".join(each.left) for each in account.flattenings],
    )
