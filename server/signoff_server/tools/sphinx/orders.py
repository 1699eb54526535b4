"""An order's fields: as an agent sends them to stage and to place, and as they are echoed back."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from signoff_server.core.intent import Intent
from signoff_server.tools.arguments import AnyCase, Arguments, AsNumber, AsWhole, Positive, invalid
from signoff_server.tools.results import Number, Result, number
from signoff_server.tools.sphinx.units import EVENT_PIP_USD, EVENT_PIPS, MARGIN, pip_usd, pips, sub_account
from signoff_shared.api.views import InstrumentView, OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, MICRO, plain, usd, usd_price
from signoff_shared.orders import Action, OrderStatus, OrderType, Side, Terms, TimeInForce

# A fraction is let in only so that its refusal can say what it would be in this instrument's pips.
_Pips = Annotated[Decimal, AsNumber, WithJsonSchema({"type": "integer"})]


class OrderArguments(Arguments):
    instrument_id: Positive
    side: Annotated[Side, AnyCase] = Field(description="always yes, but on an event")
    action: Annotated[Action, AnyCase] = Field(
        description="on an event, sell only closes contracts held: to bet against YES, buy no"
    )
    order_type: Annotated[OrderType, AnyCase] = Field("limit", description="market: not on a perp or future")
    count: Positive = Field(description="contracts or shares, not dollars")
    price_pips: _Pips | None = Field(
        None,
        description="required for limit. Event: price of `side`, 1-9999, so $0.62 is 6200. "
        "Otherwise: signed ticks of tick_size_uusdc",
    )
    max_cost: Positive | None = Field(None, description="market buys: most to spend with fees, in µUSDC")
    tif: Annotated[TimeInForce, AnyCase] | None = Field(
        None, description="if omitted: limit gtc (day on a stock), market ioc"
    )
    sub_account_id: Annotated[int, Field(ge=0), AsWhole] | None = Field(
        None, description="0 events and spot, 1 perps and futures; may be omitted"
    )
    reduce_only: bool | None = None
    post_only: bool | None = None
    stp_qualifier: str | None = Field(None, max_length=128, description="self-trade prevention qualifier")

    def intent(self, instrument: InstrumentView) -> Intent:
        """With every default filled in, so that a token binds the order and not its spelling."""
        if self.sub_account_id not in (None, expected := sub_account(instrument)):
            raise invalid("sub_account_id", f"this instrument trades in sub-account {expected}.")
        tif = self.tif or ("day" if instrument.unit == "share" else "gtc")
        return Intent(
            instrument_id=self.instrument_id,
            side=self.side,
            action=self.action,
            count=Decimal(self.count),
            limit_price=self._limit_price(instrument),
            tif="ioc" if self.order_type == "market" and tif != "fok" else tif,
            max_cost_usd=None if self.max_cost is None else self.max_cost * MICRO,
            reduce_only=bool(self.reduce_only),
            post_only=bool(self.post_only),
            stp_qualifier=self.stp_qualifier,
        )

    def _limit_price(self, instrument: InstrumentView) -> Decimal | None:
        sent, is_event = self.price_pips, instrument.kind == "event"
        if self.order_type == "market":
            if sub_account(instrument) == MARGIN:
                raise invalid(
                    "order_type",
                    "a perp or a future takes only limit orders; to trade at once, send limit and ioc. "
                    "An RFQ market takes none, so these tools cannot trade it.",
                )
            if sent is not None:
                raise invalid("price_pips", "a market order has none. For a price bound, send limit and ioc.")
            return None
        if sent is None:
            raise invalid("price_pips", "a limit order needs one.")
        if sent != int(sent):
            meant = sent / pip_usd(instrument)
            is_dollars = meant == int(meant) and (not is_event or int(meant) in EVENT_PIPS)
            advice = f" If you mean {usd_price(sent)}, send {plain(meant)}." if is_dollars else ""
            if not is_event:  # the middle of two ticks is as likely as dollars
                advice += f" If it is in pips, round it: {int(sent)} is {_worth(instrument, int(sent))}."
            raise invalid(
                "price_pips", f"it is a whole number of pips, each {_worth(instrument, 1)}.{advice}"
            )
        if is_event and int(sent) not in EVENT_PIPS:
            raise invalid("price_pips", "an event's price is from 1 to 9999, that is $0.0001 to $0.9999.")
        return int(sent) * pip_usd(instrument)


@contextmanager
def prices_in_pips(instrument: InstrumentView, intent: Intent) -> Iterator[None]:
    """Give a refused price's valid neighbours as the numbers to send."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code is Code.INVALID_PRICE and intent.limit_price is not None:
            nearest = {
                f"{key.removesuffix('_usd')}_pips": pips(instrument, Decimal(str(price))) if price else None
                for key, price in refusal.details.items()
            }
            refusal.details |= nearest
            sent = pips(instrument, intent.limit_price)
            valid = " or ".join(str(each) for each in nearest.values() if each is not None)
            refusal.hint = (
                f"price_pips {sent} is {usd_price(intent.limit_price)}. The nearest valid: {valid}."
            )
            if instrument.kind == "event" and sent < 100:
                refusal.hint += f" If you mean {usd(sent * CENT)}, send {plain(sent * CENT / EVENT_PIP_USD)}."
        raise


def _worth(instrument: InstrumentView, price_pips: int) -> str:
    return usd_price(price_pips * pip_usd(instrument))


class OrderFields(Result):
    instrument_id: int
    symbol: str
    sub_account_id: int
    side: Side
    action: Action
    order_type: OrderType
    count: Number = Field(description="as asked; max_cost may have lowered it")
    price_pips: int = Field(description="the limit; on a market order, the protective limit")
    tif: TimeInForce
    reduce_only: bool
    post_only: bool


def order_fields(instrument: InstrumentView, terms: Terms) -> dict[str, Any]:
    """The keywords of `OrderFields`."""
    return {
        **terms.model_dump(include={"side", "action", "order_type", "tif", "reduce_only", "post_only"}),
        "instrument_id": instrument.instrument_id,
        "symbol": instrument.symbol,
        "sub_account_id": sub_account(instrument),
        "count": number(terms.count),
        "price_pips": pips(instrument, terms.limit_price),
    }


class Order(Result):
    order_id: int
    instrument_id: int
    symbol: str
    sub_account_id: int
    api_side: Side
    action: Action
    order_type: OrderType
    tif: TimeInForce
    price_pips: int
    count: Number
    filled_count: Number
    remaining_count: Number
    status: OrderStatus
    agent: str | None = Field(description="who placed it; operator:NAME: a human; null: outside Signoff")
    pending_id: int | None
    cancel_reason: str | None = Field(description="set once a cancel is wanted")
    created_at_ns: int

    @classmethod
    def of(cls, order: OrderView) -> "Order":
        return cls(
            order_id=order.order_id,
            instrument_id=order.instrument.instrument_id,
            symbol=order.instrument.symbol,
            sub_account_id=sub_account(order.instrument),
            api_side=order.side,
            action=order.action,
            order_type=order.order_type,
            tif=order.tif,
            price_pips=pips(order.instrument, order.limit_price),
            count=number(order.count),
            filled_count=number(order.filled_count),
            remaining_count=number(order.resting_count),
            status=order.status,
            agent=order.agent,
            pending_id=order.request_id,
            cancel_reason=order.cancel_reason,
            created_at_ns=order.created_at_ns,
        )
