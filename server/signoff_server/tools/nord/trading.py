"""Previewing, placing and cancelling an order."""

from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from signoff_server.core.intent import Intent
from signoff_server.core.market import BPS
from signoff_server.desk.approval.stage import Preview, stage
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.execution import cancel
from signoff_server.desk.marketdata.instruments import Listing
from signoff_server.tools.arguments import AnyCase, AsWhole, Probability, invalid
from signoff_server.tools.nord.errors import Error, restate
from signoff_server.tools.nord.markets import MarketRow, WhichMarket, decimals, instrument_of, market_row
from signoff_server.tools.nord.requests import Record, WhichRequest, cancel_record, place_record, recorded
from signoff_server.tools.nord.shapes import Answer, Digits, SentAmount, SentId, answer
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult
from signoff_server.tools.schemas import input_schema
from signoff_shared.api.views import OrderWarning
from signoff_shared.clock import MILLISECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO, Exact
from signoff_shared.orders import Action, OrderType

# With these there is no price to preview.
_UNPRICEABLE = (Code.NO_QUOTE, Code.MARKET_CLOSED, Code.VENUE_UNAVAILABLE)


class OrderInput(WhichMarket):
    side: Annotated[Action, AnyCase]
    type: Annotated[OrderType, AnyCase] = Field(description="an rfq market takes only market")
    base_size: SentAmount | None = Field(None, description="in base units; give this or quoteNotional")
    quote_notional: SentAmount | None = Field(
        None, description="the position's size in dollars, without fees; not collateral"
    )
    limit_price: SentAmount | None = Field(None, description="required for limit, and only for limit")
    slippage_bps: Annotated[int, Field(ge=0, le=9999), AsWhole] | None = Field(
        None, description="required for market, and only for market; 50 is 0.5%"
    )
    reduce_only: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        sizes = [size for size in (self.base_size, self.quote_notional) if size is not None]
        if len(sizes) != 1:
            raise ValueError("Give exactly one of baseSize and quoteNotional")
        if sizes[0] <= 0:
            raise ValueError("baseSize or quoteNotional must be above zero; side has the direction")
        if self.type == "limit" and (self.limit_price is None or self.slippage_bps is not None):
            raise ValueError("A limit order needs limitPrice, and takes no slippageBps")
        if self.type == "market" and (self.slippage_bps is None or self.limit_price is not None):
            raise ValueError("A market order needs slippageBps, and takes no limitPrice")
        return self

    async def intent(self, call: Call) -> Intent:
        instrument_id = (await instrument_of(call, self.market_id)).instrument_id
        # A retry must get through while the venue is down. The desk then refuses a new order.
        if listing := await or_none(call.markets.get_market(instrument_id)):
            self._check_against(listing)
        return Intent(
            instrument_id=instrument_id,
            side="yes",
            action=self.side,
            count=self.base_size or ZERO,
            limit_price=self.limit_price,
            tif="ioc" if self.type == "market" else "gtc",
            reduce_only=self.reduce_only,
            size_usd=self.quote_notional,
            slippage=None if self.slippage_bps is None else self.slippage_bps * BPS,
        )

    def _check_against(self, listing: Listing) -> None:
        market = listing.market
        if market.is_rfq and self.type == "limit":
            hint = "Send type market, with slippageBps."
            raise Refusal(Code.NOT_SUPPORTED, "An RFQ market takes no limit orders.", hint=hint)
        most = decimals(market.prices[0].tick) + decimals(market.count_step)
        if self.quote_notional and decimals(self.quote_notional) > most:
            raise invalid("quoteNotional", f"this market takes at most {most} decimals.")


class OrderPreview(CamelResult):
    market: MarketRow
    price: Exact = Field(description="the limit; on a market order, the protective limit")
    size: Exact = Field(description="in base units, rounded down if it comes from quoteNotional")
    quote_size: Exact | None = Field(description="quoteNotional, if you gave it")
    quote_sizing: Literal["native", "notional-target-not-native-quote-cap"]
    reference_price: Exact | None = Field(description="what slippageBps was applied to")
    reduce_only: bool
    observed_at: Digits = Field(description="Unix milliseconds")
    indicative: Literal[True]
    notional: Exact = Field(description="what your caps would count")
    most_fee: Exact
    needs_approval: bool
    warnings: list[OrderWarning] = Field(description="what the human would be shown")
    would_reject: Error | None = Field(description="why placing it now would fail")


@tool("Preview an order", "write")
async def nord_preview_order(call: Call, args: OrderInput) -> Answer[OrderPreview]:
    """The price and size that an order would have now, whether a human would have to approve it, and whether
    a limit would stop it. It places and reserves nothing, and is neither a quote nor an authorisation."""
    preview = await stage(call.desk, call.caller, await args.intent(call))
    terms, objection = preview.terms, preview.would_reject
    if objection and objection.code in _UNPRICEABLE:
        raise objection
    shown = OrderPreview(
        market=await market_row(call, Listing(terms.instrument_id, preview.market)),
        price=terms.limit_price,
        size=terms.count,
        quote_size=args.quote_notional,
        quote_sizing="notional-target-not-native-quote-cap" if args.quote_notional else "native",
        reference_price=_reference_price(preview),
        reduce_only=terms.reduce_only,
        observed_at=(preview.book.as_of_ns if preview.book else call.desk.clock()) // MILLISECOND_NS,
        indicative=True,
        notional=preview.notional_usd,
        most_fee=preview.stakes.fee_usd,
        needs_approval=preview.route.rule is None,
        warnings=preview.warnings,
        would_reject=restate(objection.problem()).error if objection else None,
    )
    return answer(call, shown)


def _reference_price(preview: Preview) -> Decimal | None:
    book, terms = preview.book, preview.terms
    if book is None or terms.order_type == "limit":
        return None
    return book.mark() if preview.market.is_rfq else book.facing(terms.side, terms.action)[0].price


class PlaceArguments(WhichRequest):
    # Spelt out, since some clients cannot follow a `$ref` in an input schema.
    order: Annotated[dict[str, Any], WithJsonSchema(input_schema(OrderInput))]
    rationale: str | None = Field(
        None, max_length=10_000, description="why, in a sentence or two, for the human who decides"
    )
    probability: Probability | None = Field(
        None, description="your own chance, 0 to 1, that the trade makes money. The human sees it"
    )


@tool("Place an order", "write", effect="places")
async def nord_place_order(call: Call, args: PlaceArguments) -> Answer[Record]:
    """Ask for an order, priced afresh and held to your limits. Read data.state. accepted: the venue took it;
    result says what filled. prepared: NOT placed yet; a human has up to 15 minutes to decide, so wait with
    nord_get_request. submitting, unknown: it may be live; wait likewise and never place a replacement.
    rejected, not_submitted: not placed. If this call times out, repeat it with the same requestId and order,
    which never places twice. Abandoning the call does not cancel the order."""
    intent = replace(await OrderInput.read(args.order).intent(call), probability=args.probability)
    order = Submission(intent, None, args.request_id, args.rationale, is_prechecked=True)
    submitted = await submit(call.desk, call.caller, order)
    return recorded(call, await place_record(call, args.request_id, submitted.request))


class CancelArguments(WhichRequest):
    order_id: SentId = Field(description="from nord_list_open_orders")


@tool("Cancel an order", "write", effect="cancels")
async def nord_cancel_order(call: Call, args: CancelArguments) -> Answer[Record]:
    """Cancel one of your clob orders, under a new requestId. It needs no approval and works during a halt.
    Fills can beat it, so read result. With state unknown Signoff keeps trying. An rfq order cannot be
    canceled. For an order that still waits for approval, use withdraw_request."""
    seen = None
    try:
        [seen] = (await cancel.cancel_order(call.desk, call.caller, args.order_id, args.request_id)).orders
    except Refusal as refusal:
        if refusal.code not in (Code.ORDER_NOT_OPEN, Code.CANCEL_UNCONFIRMED):
            raise
    return recorded(call, await cancel_record(call, args.request_id, args.order_id, seen))
