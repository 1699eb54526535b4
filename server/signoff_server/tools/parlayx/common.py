"""The six tools that every exchange has, each in its own words: five reads, and cancelling one order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, create_model

from signoff_server.core.records import Balance
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.tools.parlayx.cancelling import A_SWEEP, Swept, cancel_each, cancel_within
from signoff_server.tools.parlayx.exchanges import Exchange, Place, find_token
from signoff_server.tools.parlayx.orders import Order, OrderRow, WhichOrder, fill_uuid, find_order
from signoff_server.tools.parlayx.reading import (
    Holding,
    Paging,
    in_cents,
    page_token,
    read_holdings,
    read_page,
)
from signoff_server.tools.parlayx.shapes import AnyCase, Dollars, Name, Sent, Status
from signoff_server.tools.registry import Call, Tool
from signoff_server.tools.results import CamelResult, Time, fitting
from signoff_shared.api.views import FillView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import Exact


class Filter(Sent):
    """An exchange's own name for a market."""

    async def place(self, call: Call) -> Place | None:
        raise NotImplementedError


class ByToken(Filter):
    token_id: Name | None = None

    async def place(self, call: Call) -> Place | None:
        return None if self.token_id is None else Place(*await find_token(call, self.token_id))


class Listing(Paging, Filter):
    status: Annotated[Status, AnyCase] | None = None


class FillRow(CamelResult):
    fill_id: str
    order_id: str
    venue_fill_id: str
    price: Exact
    fee_usd: Exact
    occurred_at: Time

    @classmethod
    def of(cls, order: Order, ref: str, fill: FillView) -> Self:
        common = {
            "fill_id": fill_uuid(fill.fill_id),
            "order_id": order.id,
            "venue_fill_id": ref,
            "price": fill.price,
            "fee_usd": fill.fee_usd,
            "occurred_at": fill.at_ns,
        }
        return cls.model_validate(common | cls.own_fields(order, fill))

    @classmethod
    def own_fields(cls, order: Order, fill: FillView) -> dict[str, object]:
        raise NotImplementedError


class ShareFill(FillRow):
    shares: Exact

    @classmethod
    def own_fields(cls, order: Order, fill: FillView) -> dict[str, object]:
        return {"shares": fill.count}


class PositionRow(CamelResult):
    average_price: Exact | None
    mark: Exact | None
    value_usd: Exact | None
    unrealized_pnl_usd: Exact | None

    @classmethod
    def all_of(cls, holdings: list[Holding]) -> list[Self]:
        return [
            cls.model_validate(
                {
                    "average_price": held.position.average_price,
                    "mark": held.mark,
                    "value_usd": in_cents(held.value_usd),
                    "unrealized_pnl_usd": in_cents(held.gain_usd),
                }
                | cls.own_fields(held)
            )
            for held in holdings
        ]

    @classmethod
    def own_fields(cls, held: Holding) -> dict[str, object]:
        raise NotImplementedError


class Cash(CamelResult):
    available: Dollars

    @classmethod
    def of(cls, balance: Balance) -> Self:
        return cls(available=balance.available_usd)


@dataclass(frozen=True)
class Dialect:
    exchange: Exchange
    filter: type[Filter]
    order: type[OrderRow]
    fill: type[FillRow]
    position: type[PositionRow]
    cash: type[Cash]

    def tools(self) -> tuple[list[Tool], Tool]:
        """The reads, and the cancel."""
        exchange = self.exchange
        page = self._list_of("orders", self.order, next_page_token=(str | None, ...))
        fills, positions = self._list_of("fills", self.fill), self._list_of("positions", self.position)
        listing = create_model("Listing", __base__=(self.filter, Listing))

        def shaped(title: str, result: type[BaseModel], **more: Any) -> Callable[[Any], Tool]:
            effect = more.pop("effect", "reads")
            return lambda handle: replace(exchange.tool(title, effect)(handle), result=result, **more)

        @shaped("List orders", page, arguments=listing)
        async def list_orders(call: Call, args: Listing) -> BaseModel:
            """One page of your orders, newest first, with those that wait for a human (PENDING)."""
            if args.page_token is None and args.status not in ("PENDING", "REJECTED"):
                await catch_up(call.desk, call.desk.account(call.account))
            statuses = [args.status] if args.status else get_args(Status)
            place = await args.place(call)
            orders, has_more = await read_page(call, exchange, place, statuses, args.after, args.page_size)
            rows = fitting([self.order.of(order) for order in orders])
            has_more |= len(rows) < len(orders)
            return page(orders=rows, next_page_token=page_token(orders[len(rows) - 1]) if has_more else None)

        @shaped("Get an order", self.order)
        async def get_order(call: Call, args: WhichOrder) -> BaseModel:
            """One order. Its orderId stays the same while it waits for a human and once it is placed."""
            return self.order.of(await current_order(call, exchange, args.order_id))

        @shaped("Get an order's fills", fills)
        async def get_order_fills(call: Call, args: WhichOrder) -> BaseModel:
            """An order's fills, oldest first."""
            order = await current_order(call, exchange, args.order_id)
            return fills(fills=[self.fill.of(order, *each) for each in order.fills.items()])

        @shaped("List positions", positions, arguments=self.filter)
        async def list_positions(call: Call, args: Filter) -> BaseModel:
            """The account's open positions. Other agents and people may share the account."""
            return positions(
                positions=self.position.all_of(await read_holdings(call, await args.place(call)))
            )

        @shaped("Get the balance", self.cash)
        async def get_balance(call: Call, args: Sent) -> BaseModel:
            """The account's cash, in dollars. Orders that wait for a human hold none of it."""
            balances = await call.portfolio.get_balances()
            return self.cash.of(next(each for each in balances if each.wallet == "spot"))

        @shaped("Cancel an order", self.order, effect="cancels")
        async def cancel_order(call: Call, args: WhichOrder) -> BaseModel:
            """Cancel one order, and return it as it then stands: it may have FILLED first. It needs no
            approval and works during a halt. One that waits for a human is withdrawn, with its batch."""
            [order] = await cancel_each(call, exchange, [await find_order(call, exchange, args.order_id)])
            if order.status == "OPEN":
                raise Refusal(Code.CANCEL_UNCONFIRMED)
            if order.status in ("PENDING", "SUBMITTED"):
                cause = "The order is on its way to the venue, or its outcome is unknown. It may be live."
                raise Refusal(Code.ORDER_NOT_OPEN, cause, hint="Cancel it again shortly.")
            return self.order.of(order)

        return [list_orders, get_order, get_order_fills, list_positions, get_balance], cancel_order

    def _list_of(self, name: str, row: Any, **more: Any) -> type[CamelResult]:
        fields: dict[str, Any] = {name: (list[row], ...), **more}
        return create_model(f"{self.exchange.title}{name.title()}", __base__=CamelResult, **fields)


def sweep_tool(exchange: Exchange, arguments: type[Filter], narrowed_to: str) -> Tool:
    async def cancel_orders(call: Call, args: Filter) -> Swept:
        return Swept.of(await cancel_within(call, exchange, await args.place(call)))

    description = f"Cancel all your orders, or those on one {narrowed_to}. Read notCancelled.{A_SWEEP}"
    made = exchange.tool("Cancel orders", "cancels")(cancel_orders)
    return replace(made, arguments=arguments, description=description)


async def current_order(call: Call, exchange: Exchange, order_id: str) -> Order:
    """Only an order that may still change needs the venue."""
    order = await find_order(call, exchange, order_id)
    if order.placed is None:
        return order
    await call.portfolio.get_order(order.placed.order_id)
    return await find_order(call, exchange, order_id)
