"""Wait for a close's outcome, and say what it closed and what it left."""

from signoff_server.core import exit_wording as wording
from signoff_server.core.closing import tradable
from signoff_server.core.hours import waiting_for_open
from signoff_server.core.market import Market
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import find_request, is_answered, wait_for
from signoff_server.desk.context.views import request_view
from signoff_server.desk.execution.make_room import room_in
from signoff_server.desk.posttrade.order_updates import IOC_CHANCE_S
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.store import books
from signoff_server.store.lots import had_costs
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome
from signoff_shared.api.views import RequestView
from signoff_shared.errors import or_none
from signoff_shared.exits import PositionId
from signoff_shared.money import ZERO, usd, usd_price
from signoff_shared.orders import State, can_rest
from signoff_shared.text import clip

OUTCOME_WAIT_S = 12  # time for the cancels that go first
# A broker answers before it has filled, and Signoff may have to cancel the rest.
_BROKER_PAUSES_S = (0.3, 1, IOC_CHANCE_S, 2)


async def wait_for_outcome(desk: Desk, account: Account, request_id: int) -> RequestView:
    """Wait for the venue's answer and, unless that takes long, for its fills to be booked."""
    request = await wait_for(desk, request_id, is_answered, OUTCOME_WAIT_S)
    if (order := request.legs[0].order) is None or can_rest(order.tif):
        return request
    delay_s = min(account.capabilities.poll_every_s, 3)  # some venues match after one
    for pause_s in _BROKER_PAUSES_S if order.instrument.kind == "spot" else (delay_s,):
        await wait_for(desk, request_id, _has_ended, pause_s)
        await or_none(catch_up(desk, account, fresh=True, needs="fills"))
        request = await desk.store.read(lambda tx: request_view(tx, find_request(tx, request_id)))
        if _has_ended(request):
            break
    return request


def _has_ended(request: RequestView) -> bool:
    return all(leg.order is None or leg.order.status != "open" for leg in request.legs)


def shortfall(request: RequestView) -> str:
    """Why a close did not fill whole."""
    leg = request.legs[0]
    if leg.order is None:
        why = clip(leg.refusal or request.reason or "", 300)
        return f"#{request.pending_id} is {request.outcome}. {why}".strip()
    if leg.order.status == "open":
        return f"#{request.pending_id} is still at the venue."
    if leg.order.cancel_reason:
        return f"#{request.pending_id} ended early. {clip(leg.order.cancel_reason, 300)}"
    return f"#{request.pending_id} found no more within {usd_price(leg.terms.limit_price)}."


def describe_outcome(
    tx: Tx, account: Account, market: Market, position: PositionId, request: RequestView
) -> Outcome:
    [leg] = request.legs
    fills = [row for row in books.fills_of_request(tx, request.pending_id) if not row.is_void]
    filled_count = leg.order.filled_count if leg.order else ZERO
    symbol = clip(leg.instrument.symbol, 80)
    message = f"#{request.pending_id} closed nothing of {symbol}."
    if request.state in (State.APPROVED, State.SENDING, State.UNKNOWN):
        message = f"#{request.pending_id}: {request.outcome}."
    elif leg.order and leg.order.status == "open" and (waits := waiting_for_open(market, tx.now_ns)):
        message = f"#{request.pending_id} is placed as order {leg.order.order_id}, and {waits}."
    elif filled_count:
        closed = leg.instrument.holding(position.side, position.sign * filled_count)
        message = f"#{request.pending_id} closed {closed} of {symbol}"
        if sum((row.count for row in fills), ZERO) == filled_count:
            price = sum((row.count * (row.price or ZERO) for row in fills), ZERO) / filled_count
            message += f" at {usd_price(market.payoff.round_price(price))}"
            if had_costs(tx, fills):
                net_usd = sum((row.realised_usd - row.fee_usd for row in fills), ZERO)
                message += f", and realised {usd(net_usd, signed=True)} after fees"
        message += "."
    room = room_in(tx, account, market, position, account.last_positions())
    still = f"{leg.instrument.holding(position.side, position.sign * room.held)} of {symbol}"
    left = []
    if room.held and not tradable(room.held, market):
        left = [f"{still}: {wording.remainder(market, room.held)}"]
    elif room.held and filled_count < leg.terms.count:
        left = [f"{still}: {shortfall(request)}"]
    elif room.held and (others := [each for each in room.lasting if each.request_id != request.pending_id]):
        left = [f"{still}: the outcome of {wording.name_orders(others)} is not yet known."]
    return Outcome(message=message, request=request, positions_left=left)
