"""Before a close is sent, cancel the orders in its way, and see how much is still held."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from signoff_server.core.candidate import QUOTE_STALE_NS
from signoff_server.core.closing import Room, room_to_close, tradable
from signoff_server.core.exit_wording import name_orders
from signoff_server.core.exposure import Commitment, is_closing
from signoff_server.core.lifecycle import IN_DOUBT, UNSENT
from signoff_server.core.market import Market
from signoff_server.core.records import Position
from signoff_server.desk.context.account import Account, Clearance, Reading
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.execution.cancel import cancel_now
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck
from signoff_server.store.records import OrderRow
from signoff_server.store.resting import orders_by_id
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId
from signoff_shared.orders import State

_CONFIRM_PAUSES_S = (0.5, 1, 2)


def room_in(
    tx: Tx,
    account: Account,
    market: Market,
    position: PositionId,
    positions: Reading[list[Position]] | None,
    request_id: int | None = None,
) -> Room:
    """`request_id` is that of the close itself, once it has one."""
    if positions is None:
        raise Refusal(Code.VENUE_UNAVAILABLE, "The account's positions cannot be read, so nothing is sent.")
    snapshot = MarketSnapshot(market, None, positions, None, account.capabilities.read_lag_ns)
    exposure = PretradeCheck(tx).exposure(position.instrument_id, snapshot, request_id)

    def waits_behind(other: Commitment) -> bool:
        """Else an agent that quotes again after each cancel could hold a close off for ever."""
        is_later = request_id is not None and (other.request_id or 0) > request_id
        return is_later and other.state in UNSENT and (other.is_close or not is_closing(market, other))

    ahead = replace(exposure, commitments=[each for each in exposure.commitments if not waits_behind(each)])
    return room_to_close(ahead, position, nets=account.capabilities.nets_yes_against_no)


async def recent_positions(desk: Desk, account: Account) -> Reading[list[Position]]:
    """A stop has no time for another call, unless only that can keep it from opening a position."""
    kept = account.last_positions()
    if (
        kept
        and 0 <= desk.clock() - kept.asked_at_ns < QUOTE_STALE_NS
        and not account.capabilities.may_oversell
    ):
        return kept
    return await account.positions(fresh=True)


async def make_room(desk: Desk, account: Account, market: Market, clearance: Clearance) -> Decimal:
    """Returns how many the close may be sent for, which is never more than was approved."""
    request_id, [count] = clearance.request_id, clearance.counts
    positions, position = await recent_positions(desk, account), PositionId.closed_by(clearance.proposal)
    actor, reason = (
        clearance.proposal.agent,
        f"An operator's close (#{request_id}) needed the same {market.payoff.plural}.",
    )
    limit_price = clearance.proposal.legs[0].terms.limit_price

    def read_room(tx: Tx) -> Room:
        return room_in(tx, account, market, position, positions, request_id)

    def stop_what_is_in_the_way(tx: Tx) -> list[OrderRow]:
        if find_request(tx, request_id).request.state is not State.APPROVED:
            return []
        room = read_room(tx)
        in_the_way = room.in_the_way(min(count, room.closable)) + room.met_by(limit_price)
        for other_id in {each.request_id for each in in_the_way if each.order_id is None}:
            other = find_request(tx, other_id or 0)
            for leg in other.legs_in(*IN_DOUBT):
                leg.cancel_reason = leg.cancel_reason or reason
            if other.legs_in(*UNSENT):
                other.end(tx, State.VOIDED, actor, "voided", reason)
        return list(orders_by_id(tx, [each.order_id for each in in_the_way if each.order_id]).values())

    room = await desk.store.read_inline(read_room)
    if room.free < count or room.met_by(limit_price):
        if resting := await desk.store.write(stop_what_is_in_the_way):
            await _cancel(desk, account, resting, actor, reason)
        positions = await account.positions(fresh=True)
        room = await desk.store.read(read_room)
    if not (free_count := tradable(min(count, room.free), market)):
        cause = "The position has gone."
        if room.held and room.promises:
            cause = f"Its {market.payoff.plural} are promised to {name_orders(room.promises)}, "
            cause += "which may still fill."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause)
    return free_count


async def _cancel(desk: Desk, account: Account, orders: list[OrderRow], actor: str, reason: str) -> None:
    """A venue whose reads lag gets a moment to confirm. Else the orders would go, and the close fail."""
    pauses_s = [each for each in _CONFIRM_PAUSES_S if each * SECOND_NS <= account.capabilities.read_lag_ns]
    while True:
        after = await cancel_now(desk, orders, actor, reason)
        orders = [row for row, view in zip(orders, after, strict=True) if view.status == "open"]
        if not (orders and pauses_s):
            return
        await asyncio.sleep(pauses_s.pop(0))
