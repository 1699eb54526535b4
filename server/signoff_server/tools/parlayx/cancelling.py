"""A cancel reaches an order wherever it stands. One that still waits for a human is withdrawn."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import Field

from signoff_server.desk.context import requests
from signoff_server.desk.execution import cancel
from signoff_server.desk.queries.order_chains import OrderChain, Version
from signoff_server.tools.parlayx.exchanges import Exchange, Place
from signoff_server.tools.parlayx.orders import LIVE, Order, find_order
from signoff_server.tools.parlayx.reading import read_page
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult
from signoff_shared.api.views import OrderView
from signoff_shared.errors import Refusal
from signoff_shared.orders import State

_EVERY_ORDER = 10**6

Why = Literal["STILL_SUBMITTING", "ALREADY_COMPLETED", "UNCONFIRMED"]
_WHY: dict[str, Why] = {
    "PENDING": "STILL_SUBMITTING",
    "SUBMITTED": "STILL_SUBMITTING",
    "FILLED": "ALREADY_COMPLETED",
    "OPEN": "UNCONFIRMED",
}

A_SWEEP = (
    " It needs no approval and works during a halt. Orders that still wait for a human are withdrawn, each "
    "with its whole batch. Other agents' and people's orders stay, unless get_limits says accountWide."
)


async def withdraw(call: Call, version: Version | None) -> None:
    if version and version.leg and version.leg.state is State.PENDING:
        await requests.withdraw(call.desk, call.caller, pending_id=version.pending_id)


async def cancel_each(call: Call, exchange: Exchange, orders: list[Order]) -> list[Order]:
    """The orders as they then stand."""
    await _withdraw_all(call, orders)
    orders = [await find_order(call, exchange, order.id) for order in orders]  # one may have just been placed
    resting = [order.placed for order in orders if order.placed and order.placed.status == "open"]
    seen = await asyncio.gather(*(_try_cancel(call, order) for order in resting))
    return await _as_they_stand(call, exchange, orders, seen)


async def cancel_within(call: Call, exchange: Exchange, place: Place | None) -> list[Order]:
    orders, _ = await read_page(call, exchange, place, LIVE, None, _EVERY_ORDER)
    if place and place.side:
        return await cancel_each(call, exchange, orders)
    await _withdraw_all(call, orders)
    sweep = await cancel.cancel_all(call.desk, call.caller, place.market.instrument_id if place else None)
    return await _as_they_stand(call, exchange, orders, sweep.orders)


async def _withdraw_all(call: Call, orders: list[Order]) -> None:
    versions = [each for order in orders for each in (order.last, order.chain.waiting_change) if each]
    for version in {each.pending_id: each for each in versions}.values():
        with suppress(Refusal):  # it has just been decided, or the store is failing; the cancels must go on
            await withdraw(call, version)


async def _try_cancel(call: Call, order: OrderView) -> OrderView:
    with suppress(Refusal):  # it has filled, or is not confirmed; the order itself then says which
        return (await cancel.cancel_order(call.desk, call.caller, order.order_id)).orders[0]
    return order


async def _as_they_stand(
    call: Call, exchange: Exchange, orders: list[Order], seen: list[OrderView]
) -> list[Order]:
    """The venue's word counts even where the store could not record it."""
    ended = {order.order_id: order for order in seen if order.status != "open"}
    after = [await find_order(call, exchange, order.id) for order in orders]
    for index, order in enumerate(after):
        if order.placed and order.placed.order_id in ended:
            versions = [*order.chain.versions[:-1], replace(order.last, order=ended[order.placed.order_id])]
            after[index] = replace(order, chain=OrderChain(versions, order.chain.waiting_change))
    return after


class NotCancelled(CamelResult):
    order_id: str
    code: Why = Field(description="STILL_SUBMITTING and UNCONFIRMED may yet fill")
    message: str | None


class Swept(CamelResult):
    cancelled: list[str]
    not_cancelled: list[NotCancelled]
    next_page_token: None = Field(None, description="one call tries every order")

    @classmethod
    def of(cls, orders: list[Order]) -> "Swept":
        return cls(
            cancelled=[order.id for order in orders if order.status not in _WHY],
            not_cancelled=[
                NotCancelled(
                    order_id=order.id,
                    code=_WHY[order.status],
                    message=order.placed.cancel_problem if order.placed else None,
                )
                for order in orders
                if order.status in _WHY
            ],
        )
