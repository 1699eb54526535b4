"""End the server on an operator's word, or on a signal."""

import asyncio
import logging
from contextlib import suppress

from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.confirm_cancels import clear_orders
from signoff_server.desk.risk.mass_cancel import own_halt, stop
from signoff_server.store.orders import legs_that_may_land, resting_orders
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, Shutdown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from signoff_shared.text import counted

log = logging.getLogger(__name__)

CANCEL_WAIT_S = 60  # the service files allow longer


def unguarded_orders(tx: Tx) -> int:
    """Signoff's own orders that may be at a venue. No timer guards them while the server is down."""
    return len(legs_that_may_land(tx)) + sum(order.agent is not None for order in resting_orders(tx))


async def shut_down(desk: Desk, who: Operator, action: Shutdown) -> Outcome:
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
        who.must_have_signed("Leaving orders with no timer to guard them needs the operator's key.")
    desk.stopped_by = who
    desk.stopping.set()
    return Outcome(message="The server is stopping" + (f", and leaves {left}." if count else "."))


async def wind_down(desk: Desk, *, cancels: bool) -> None:
    """End on a signal, which cannot be refused. With `cancels`, Signoff's own orders are cancelled first."""

    def warn(tx: Tx) -> None:
        if count := unguarded_orders(tx):
            summary = f"The server is stopping, and leaves {counted(count, 'order')} with no timer or halt."
            log.warning("%s", summary)
            tx.record("server.stopping", SIGNOFF, summary)

    try:
        if cancels:
            with suppress(TimeoutError):
                async with asyncio.timeout(CANCEL_WAIT_S):
                    await _cancel_own_orders(desk)
        await desk.store.write(warn)
    except Refusal as refusal:
        log.warning("Orders may be left resting: %s", refusal.cause)
    finally:
        desk.stopping.set()


async def _cancel_own_orders(desk: Desk) -> None:
    def cancel(tx: Tx) -> None:
        stop(desk, tx, lambda agent, *_: agent is not None, SIGNOFF, "The server is being stopped.")

    try:
        # Again each time, since an agent may place an order meanwhile.
        while await desk.store.read(unguarded_orders) > 0:
            await desk.store.write(cancel)
            await asyncio.sleep(0.2)
    except Refusal:  # only a halt cancels without the store
        reason = "The server was stopped while its store was failing."
        desk.halt_state.set(own_halt(Scope(), "halted", reason, desk.clock()))
        await clear_orders(desk, list(desk.accounts.values()), Scope(), reason)
