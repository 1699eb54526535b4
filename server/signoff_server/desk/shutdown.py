"""End the server on an operator's word."""

from signoff_server.desk.desk import Desk
from signoff_server.desk.roster import Hand
from signoff_server.desk.stop import legs_that_may_land, resting_orders
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, Shutdown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import counted


def unguarded_orders(tx: Tx) -> int:
    """Signoff's own orders that may be at a venue. No timer guards them while the server is down."""
    return len(legs_that_may_land(tx)) + sum(order.agent is not None for order in resting_orders(tx))


async def shut_down(desk: Desk, hand: Hand, action: Shutdown) -> Outcome:
    if desk.store.damage:  # it cannot count what rests, and no restore can start until it has ended
        desk.stopping.set()
        return Outcome(
            message="The server is stopping. Its store is damaged: check that no order still rests."
        )
    count = await desk.store.read(unguarded_orders)
    left = f"{counted(count, 'order')} resting or in flight"
    if count and not action.leave_orders:
        cause = f"Signoff has {left}, and the timers that guard them end with the server."
        raise Refusal(Code.ORDERS_RESTING, cause, cap=0, value=count)
    if count:
        hand.must_have_signed("Leaving orders with no timer to guard them needs the operator's key.")
    desk.stopped_by = hand
    desk.stopping.set()
    return Outcome(message="The server is stopping" + (f", and leaves {left}." if count else "."))
