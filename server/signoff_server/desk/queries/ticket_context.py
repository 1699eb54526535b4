"""Read what surrounds an order on its ticket: its event, its owner's trades there, and the agent's record."""

from signoff_server.core import context_wording as wording
from signoff_server.core import spot_wording
from signoff_server.core.assessment import LegValue
from signoff_server.core.candidate import Candidate
from signoff_server.core.events import apart_from, stake_of
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.queries.scoreboard import agent_record
from signoff_server.store import past_trades, scores
from signoff_server.store.events import event_stakes
from signoff_server.store.exposure import usual_notional_usd
from signoff_server.store.lots import open_lots
from signoff_server.store.records import RequestRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.sentences import Fact, fact
from signoff_shared.clock import day_start_ns
from signoff_shared.orders import is_operator


def context_of(
    desk: Desk, tx: Tx, stored: StoredRequest, orders: list[Candidate], values: list[LegValue]
) -> list[list[Fact]]:
    """For each leg. In a batch, the legs before it count as waiting. A close says its own result."""
    request, owner = stored.request, stored.request.agent
    if request.is_close:
        return [[] for _ in orders]
    prices, found = desk.account(request.account).books.prices, []
    replaced_ids = [order.terms.replaces_order_id for order in orders]
    for place, (leg, order, value) in enumerate(zip(stored.legs, orders, values, strict=True)):
        here, is_event, facts = leg.instrument_id, order.market.payoff.has_two_sides, []
        if value.is_exit:
            facts.append(wording.result(order, owner, open_lots(tx, here), tx.now_ns))
        if order.market.payoff.is_outright:
            facts += spot_wording.cash(order, orders[:place])
            if order.terms.action == "buy":
                facts += [
                    *spot_wording.break_even(order),
                    *spot_wording.average_cost(order, open_lots(tx, here)),
                ]
        elif is_event or not value.is_exit:
            facts.append(wording.break_even(order, leg.probability, is_exit=value.is_exit))
        if is_event:
            stakes = apart_from(event_stakes(tx, here), request.id, replaced_ids) + [
                stake_of(owner, each.terms, each.market)
                for each in orders[:place]
                if each.terms.action == "buy" and each.market.is_sibling_of(order.market)
            ]
            facts.append(wording.event(order, owner, stakes, prices))
        trades = past_trades.latest_trades(tx, here, owner)
        found.append([*facts, wording.traded_here(order, *past_trades.totals(tx, here, owner), trades)])
    return found


def record_of(desk: Desk, tx: Tx, request: RequestRow) -> Fact:
    if is_operator(request.agent):
        return fact("Asked by", f"{request.agent.removeprefix('operator:')}, an operator")
    record = agent_record(desk, tx, request.agent, request.mode)
    decisions = {"approved": record.approved, "rejected": record.rejected, "expired": record.expired}
    today = scores.realised_and_fees_usd(tx, request.agent, request.mode, day_start_ns(tx.now_ns))
    usual_usd = usual_notional_usd(tx, request.agent)
    return wording.record(record.net, record.wins, record.losses, decisions, today, usual_usd)
