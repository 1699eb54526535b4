"""Cancels need no approval and pass every limit. They go out even when the store cannot record them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from signoff_server.desk.context.account import READ_TIMEOUT_S, Account
from signoff_server.desk.context.cancel_queue import Attempt, Progress, all_done, current_progress
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.orders import find_order, may_touch, order_to_change
from signoff_server.desk.context.principals import Caller, Operator
from signoff_server.desk.context.views import order_view
from signoff_server.desk.execution.due_cancels import cancel_attempt, queue_cancels, queue_due
from signoff_server.desk.marketdata.instruments import ref_of
from signoff_server.desk.marketdata.markets import MarketData
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.risk.mass_cancel import want_canceled
from signoff_server.store.orders import legs_that_may_land, resting_orders
from signoff_server.store.records import CancelRow, LegRow, OrderRow, RequestRow
from signoff_server.store.requests import request_by_client_id
from signoff_server.store.resting import Owner, orders_by_id
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Cancel, Outcome
from signoff_shared.api.views import OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO
from signoff_shared.orders import can_rest
from signoff_shared.text import clip, counted

AGENT_WAIT_S = 30  # well within an MCP client's minute; the cancels go on after it
_QUIET_S = READ_TIMEOUT_S + 2


@dataclass(frozen=True)
class Sweep:
    orders: list[OrderView]  # as they now stand: "open" means that the cancel is not yet confirmed
    in_flight: int  # requests that are to be cancelled when they land
    journal_seq: int


async def cancel_order(
    desk: Desk, caller: Caller, order_id: int, client_order_id: str | None = None
) -> Sweep:
    """Cancelling an order that is already canceled succeeds."""
    agent = caller.trader
    order = await desk.store.read(
        lambda tx: order_to_change(tx, order_id, agent, desk.account(caller.account))
    )
    if not can_rest(order.tif):
        listing = await or_none(MarketData(desk, caller.account).get_market(order.instrument_id))
        if listing and listing.market.is_rfq:
            hint = "It fills or expires by itself."
            raise Refusal(Code.NOT_SUPPORTED, "An RFQ order cannot be canceled.", hint=hint)
    if client_order_id is not None:
        await _bind_id(desk, agent, client_order_id, order.id)
    [after] = await cancel_now(desk, [order], f"agent:{agent}", f"{agent} canceled it.")
    if after.status == "filled":
        raise Refusal(Code.ORDER_NOT_OPEN, order_id=order_id)
    if after.status == "open":
        cause = f"{Code.CANCEL_UNCONFIRMED.meaning} {after.cancel_problem or ''}".strip()
        raise Refusal(Code.CANCEL_UNCONFIRMED, cause, order_id=order_id)
    return Sweep([after], 0, desk.events.head.seq)


async def cancel_all(desk: Desk, caller: Caller, instrument_id: int | None = None) -> Sweep:
    """Resting orders, those not yet sent, and those in flight when they land. What waits is left."""
    agent, account = caller.trader, desk.account(caller.account)
    reason = f"{agent} canceled all its orders."
    if instrument_id is not None:
        await ref_of(desk, account, instrument_id)
    if caller.policy.account_wide:
        await or_none(catch_up(desk, account))

    def reaches(owner: str | None, instrument: int) -> bool:
        return (owner == agent or caller.policy.account_wide) and instrument_id in (None, instrument)

    def in_flight(tx: Tx) -> list[tuple[LegRow, str]]:
        return [
            (leg, request.agent)
            for leg in legs_that_may_land(tx)
            for request in [tx.get(RequestRow, leg.request_id)]
            if request.account == account.name and reaches(request.agent, leg.instrument_id)
        ]

    def mark(tx: Tx) -> list[tuple[LegRow, str]]:
        for leg, _ in (legs := in_flight(tx)):
            leg.cancel_reason = leg.cancel_reason or reason
        return legs

    if (legs := await or_none(desk.store.write(mark))) is None:
        legs = await desk.store.read(in_flight)
        sent = {leg.identity: Owner(owner, leg.is_exit) for leg, owner in legs if leg.identity}
        desk.halt_state.order_owners.note_cancels(account.name, sent)
    resting = await desk.store.read(lambda tx: resting_orders(tx, account.name))
    orders = [
        order for order in resting if reaches(order.agent, order.instrument_id) and may_touch(account, order)
    ]
    return Sweep(await cancel_now(desk, orders, f"agent:{agent}", reason), len(legs), desk.events.head.seq)


async def cancel_for_operator(desk: Desk, who: Operator, action: Cancel) -> Outcome:
    """An id that names no order does not keep the others resting."""
    order_ids = list(dict.fromkeys(action.order_ids))
    orders = await desk.store.read(
        lambda tx: orders_by_id(tx, order_ids) or {0: find_order(tx, order_ids[0])}
    )
    reason = action.reason or f"{who.name} canceled it."
    after = await cancel_now(desk, list(orders.values()), who.actor, reason, progress=current_progress())
    left = [order for order in after if order.status == "open"]
    filled = sum(order.status == "filled" for order in after)
    message = f"{counted(len(after) - len(left) - filled, 'order')} canceled."
    message += f" {filled:,} had already filled." if filled else ""
    message += f" {len(left):,} not confirmed; Signoff keeps trying." if left else ""
    unknown = ", ".join(str(order_id) for order_id in order_ids if order_id not in orders)
    unresolved = [f"There is no order {clip(unknown, 200)}."] if unknown else []
    return Outcome(message=message, orders_left=left, unresolved=unresolved)


async def cancel_due(desk: Desk, account: Account) -> None:
    """Try each order that is marked or under a halt, and wait for the answers."""
    await all_done((await queue_due(desk, account, again=True)).attempts)


async def _bind_id(desk: Desk, agent: str, client_order_id: str, order_id: int) -> None:
    def write(tx: Tx) -> None:
        earlier = tx.find(CancelRow, (agent, client_order_id))
        if request_by_client_id(tx, agent, client_order_id) or (earlier and earlier.order_id != order_id):
            raise Refusal(
                Code.IDEMPOTENCY_CONFLICT, "That id belongs to something else. Nothing was canceled."
            )
        if earlier is None:
            tx.add(CancelRow(agent=agent, client_order_id=client_order_id, order_id=order_id))

    try:
        await desk.store.write(write)
    except Refusal as refusal:
        if refusal.code is not Code.STORE_UNAVAILABLE:
            raise


async def cancel_now(
    desk: Desk,
    orders: list[OrderRow],
    actor: str,
    reason: str,
    *,
    is_being_replaced: bool = False,
    progress: Progress | None = None,
) -> list[OrderView]:
    """The orders as the venue then has them. Only a caller that shows `progress` waits however long it takes.

    It also stops a replacement that is under way, unless the cancel is that replacement's own.
    """
    order_ids = [order.id for order in orders]

    def mark(tx: Tx) -> bool:
        rows = orders_by_id(tx, order_ids)
        for row in rows.values():
            if row.status == "open":
                want_canceled(desk, tx, row, actor, reason, is_being_tried=True)
                if row.account not in desk.accounts:
                    row.cancel_problem = f"Account {row.account} is no longer in config.toml."
        for leg in [] if is_being_replaced else legs_that_may_land(tx):
            if leg.replaces_order_id in rows:
                leg.cancel_reason = leg.cancel_reason or reason
        return True

    # The mark is queued first, so that it is journalled first, but a stuck store does not hold the cancel up.
    marking = asyncio.ensure_future(or_none(desk.store.write(mark)))
    by_account = {
        account: resting
        for name, account in desk.accounts.items()
        if (resting := [order for order in orders if order.account == name and order.status == "open"])
    }
    tried = await asyncio.gather(*(_try_all(desk, *each, progress) for each in by_account.items()))
    attempts = {order_id: attempt for each in tried for order_id, attempt in each.items()}
    if not await marking:
        for account, resting in by_account.items():
            left = {o.ref: Owner(o.agent, o.is_exit) for o in resting if not attempts[o.id].has_ended}
            desk.halt_state.order_owners.note_cancels(account.name, left)
    return await desk.store.read(lambda tx: views_after_cancels(tx, order_ids, attempts))


def views_after_cancels(tx: Tx, order_ids: list[int], attempts: dict[int, Attempt]) -> list[OrderView]:
    """With the venue's answers, whether or not those could be stored."""
    rows, views = orders_by_id(tx, order_ids), []
    for order_id in order_ids:
        view, attempt = order_view(tx, rows[order_id]), attempts.get(order_id)
        if attempt and attempt.seen and attempt.has_ended:
            ended = {"status": attempt.seen.status, "filled_count": attempt.seen.filled_count}
            view = view.model_copy(update=ended | {"resting_count": ZERO})
        elif attempt and view.status == "open":
            view = view.model_copy(update={"cancel_problem": attempt.problem})
        views.append(view)
    return views


async def _try_all(
    desk: Desk, account: Account, orders: list[OrderRow], progress: Progress | None
) -> dict[int, Attempt]:
    wanted = [cancel_attempt(order, await ref_of(desk, account, order.instrument_id)) for order in orders]
    attempts = queue_cancels(desk, account, wanted)
    waiting = asyncio.ensure_future(all_done(attempts))
    if progress:
        progress.count(account.name, attempts)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if progress else AGENT_WAIT_S):
                await account.cancels.outlast(waiting, _QUIET_S)
    finally:
        waiting.cancel()
    return {order.id: attempt for order, attempt in zip(orders, attempts, strict=True)}
