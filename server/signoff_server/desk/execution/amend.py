"""Change a resting order.

A decrease needs no approval. Any other change is a request like a new order's, whose sending first cancels
the old one, so it works on every venue and passes every limit.
"""

from decimal import Decimal

from signoff_server.core.intent import check_count
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.orders import order_to_change, order_to_replace, require_open
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import order_view
from signoff_server.desk.execution.cancel import cancel_now, cancel_order
from signoff_server.desk.marketdata.instruments import ref_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.order_updates import record_order
from signoff_server.store.records import LegRow, OrderRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasDecrease
from signoff_shared.api.views import OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


async def decrease_order(desk: Desk, caller: Caller, order_id: int, resting_count: Decimal) -> OrderView:
    """Leave at most `resting_count` resting. Repeating it is harmless."""
    agent, account = caller.trader, desk.account(caller.account)
    if resting_count <= 0:
        return (await cancel_order(desk, caller, order_id)).orders[0]
    order = await desk.store.read(lambda tx: order_to_change(tx, order_id, agent, account))
    require_open(order)
    if resting_count < order.resting_count:
        venue, market_ref = venue_with(account, HasDecrease), await ref_of(desk, account, order.instrument_id)
        check_count(resting_count, await account.market(market_ref))
        if (seen := await account.ask(venue.decrease(order.ref, market_ref, resting_count))) is None:
            raise Refusal(Code.VENUE_UNAVAILABLE, "The venue has not confirmed the decrease.")
        await desk.store.write(lambda tx: record_order(desk, tx, account.name, order.instrument_id, seen))
    return await desk.store.read(lambda tx: order_view(tx, tx.get(OrderRow, order_id)))


def check_still_replaceable(tx: Tx, stored: StoredRequest, leg: LegRow) -> OrderRow | None:
    order = order_to_replace(tx, stored.request.agent, stored.request.account, leg.terms)
    if order and order.filled_count != leg.replaced_filled_count:
        cause = f"Order {order.id} has filled further since the agent asked to replace it."
        raise Refusal(Code.ORDER_NOT_OPEN, cause, order_id=order.id)
    return order


async def cancel_replaced(desk: Desk, stored: StoredRequest, leg: LegRow) -> None:
    """Cancel the order that a leg replaces. It raises unless the venue confirms that no more of it filled."""
    if order := await desk.store.read(lambda tx: check_still_replaceable(tx, stored, leg)):
        actor, reason = f"agent:{stored.request.agent}", f"#{stored.request.id} replaces it."
        [after] = await cancel_now(desk, [order], actor, reason, is_being_replaced=True)
        if after.status == "open":
            raise Refusal(Code.CANCEL_UNCONFIRMED, f"The cancel of order {order.id} is not confirmed.")
        if after.filled_count != leg.replaced_filled_count:
            raise Refusal(Code.ORDER_NOT_OPEN, f"Order {order.id} filled further before it was canceled.")
