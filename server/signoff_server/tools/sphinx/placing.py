"""The two steps of an order: stage_order previews it, and place_order makes it a request."""

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Literal

from pydantic import Field, JsonValue, model_validator

from signoff_server.core.market import BPS, Book
from signoff_server.core.valuation import Execution, MarginPreview, walk
from signoff_server.desk.approval.stage import Preview, stage
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.tools.arguments import Probability
from signoff_server.tools.outcomes import summary
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import Number, Result, number
from signoff_server.tools.sphinx.orders import OrderArguments, OrderFields, order_fields, prices_in_pips
from signoff_server.tools.sphinx.requests import ClientOrderId, Outcome, outcome
from signoff_server.tools.sphinx.units import (
    PriceLevel,
    Uusdc,
    VenueData,
    bps,
    pips,
    price_levels,
    restate,
    uusdc,
)
from signoff_shared.api.views import InstrumentView, OrderWarning
from signoff_shared.errors import Refusal
from signoff_shared.money import quantity
from signoff_shared.orders import Mode, Terms

_MOST_LEVELS = 50
_ONLY_FOR_PLACING = ("confirm_token", "client_order_id", "rationale", "probability")
_REPLAYED = "This call made no new order: that client_order_id was used before. As for the earlier one:"


class StageArguments(OrderArguments):
    @model_validator(mode="before")
    @classmethod
    def _is_only_the_order(cls, sent: dict[str, object]) -> dict[str, object]:
        if early := [name for name in _ONLY_FOR_PLACING if name in sent]:
            raise ValueError(f"Send {' and '.join(early)} to place_order, not to stage_order")
        return sent


class BookWalk(Result):
    best_pips: int | None = Field(description="the best price that the order could trade against")
    mark_pips: int | None
    levels: list[PriceLevel] = Field(description="what the count would take with no limit, best first")
    as_of_ns: int


class ExpectedExecution(Result):
    fills: list[PriceLevel]
    filled_count: Number
    avg_price_pips: int | None
    resting_count: Number
    canceled_count: Number


class FeeEstimate(Result):
    maker_fee_rate_bps: Number
    taker_fee_rate_bps: Number
    est_taker_fee_uusdc: int | None = None
    est_maker_fee_uusdc: int | None = Field(None, description="if the resting part fills; negative: a rebate")
    est_spread_cost_uusdc: int | None = Field(None, description="what the fills give up against the mark")
    est_total_cost_uusdc: int | None = Field(
        None, description="value bought, or minus value sold, plus fees; the resting part counts at its limit"
    )
    breakeven_pips: int | None = Field(None, description="the average price with these fees")


class MarginImpact(Result):
    im_delta: Uusdc
    im_held_after: Uusdc
    free_collateral_after: Uusdc
    utilization_after_bps: int | None = Field(description="im_held_after over equity; null without equity")
    position_if_filled: Number
    liquidation_price_pips: int | None = Field(description="an estimate")


class WouldReject(Result):
    code: str
    error: str
    details: dict[str, JsonValue]
    hint: str


class Staged(VenueData, OrderFields):
    summary: str
    account: str
    mode: Mode
    notional_uusdc: int
    is_exit: bool = Field(description="it only closes your own position, so notional caps do not apply")
    book: BookWalk | None = Field(description="null: there is no quote")
    execution: ExpectedExecution | None
    fees: FeeEstimate
    margin: MarginImpact | None = Field(description="null on an event, or when the venue did not say")
    would_reject: WouldReject | None
    warnings: list[OrderWarning]
    route: Literal["automatic", "needs_approval", "refused"] = Field(description="if it were placed now")
    route_reason: str
    confirm_token: str
    confirm_expires_at_ns: int
    next_step: str


@tool("Stage an order", "write")
async def stage_order(call: Call, args: StageArguments) -> Staged:
    """Step 1 of 2 for every order. Previews it and places nothing: what would fill, fees, breakeven, margin,
    warnings, would_reject (why it would be refused, or null) and route (automatic, needs_approval or
    refused). Check that `summary`, the order in dollars, is what you mean. Then call place_order within 60 s
    with the same fields and the confirm_token, which works once. $1 is 1000000 µUSDC."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    intent = args.intent(instrument)
    with prices_in_pips(instrument, intent):
        preview = await stage(call.desk, call.caller, intent)
    about, terms, refusal = call.about, preview.terms, preview.would_reject
    return Staged(
        **order_fields(instrument, terms),
        simulated=about.simulated,
        summary=summary(instrument, terms, preview.notional_usd, about.account, about.mode),
        account=about.account,
        mode=about.mode,
        notional_uusdc=uusdc(preview.notional_usd),
        is_exit=preview.is_exit,
        book=preview.book and _book_walk(instrument, terms, preview.book, preview.mark),
        execution=preview.execution and _execution(instrument, preview.execution),
        fees=_fees(instrument, preview),
        margin=preview.margin and _margin(instrument, preview.margin),
        would_reject=_would_reject(refusal) if refusal else None,
        warnings=preview.warnings,
        route="refused" if refusal else "automatic" if preview.route.rule else "needs_approval",
        route_reason=refusal.cause if refusal else preview.route.why,
        confirm_token=preview.confirm_token,
        confirm_expires_at_ns=preview.confirm_expires_at_ns,
        next_step=_next_step(preview, args),
    )


def _book_walk(instrument: InstrumentView, terms: Terms, book: Book, mark: Decimal | None) -> BookWalk:
    levels = walk(book.facing(terms.side, terms.action), terms.count)
    return BookWalk(
        best_pips=pips(instrument, levels[0].price) if levels else None,
        mark_pips=pips(instrument, mark),
        levels=price_levels(instrument, levels[:_MOST_LEVELS]),
        as_of_ns=book.as_of_ns,
    )


def _execution(instrument: InstrumentView, execution: Execution) -> ExpectedExecution:
    return ExpectedExecution(
        fills=price_levels(instrument, execution.fills[:_MOST_LEVELS]),
        filled_count=number(execution.filled_count),
        avg_price_pips=pips(instrument, execution.average_price),
        resting_count=number(execution.resting_count),
        canceled_count=number(execution.canceled_count),
    )


def _fees(instrument: InstrumentView, preview: Preview) -> FeeEstimate:
    market, terms, now = preview.market, preview.terms, preview.execution
    maker_bps, taker_bps = bps(market.fees.maker_rate), bps(market.fees.taker_rate)
    if preview.book is None or now is None:
        return FeeEstimate(maker_fee_rate_bps=maker_bps, taker_fee_rate_bps=taker_bps)
    sign, against_trader = (1, ROUND_CEILING) if terms.action == "buy" else (-1, ROUND_FLOOR)
    value_usd = now.value_usd + now.resting_count * market.contract_size * terms.limit_price
    count = now.filled_count + now.resting_count
    cost_usd = sign * value_usd
    if terms.action == "buy" and market.fees.is_taken_from_buys:
        count = market.received_count(count, is_maker=not now.filled_count)
    else:
        cost_usd += now.taker_fee_usd + now.maker_fee_usd
    units = count * market.contract_size
    mark = preview.mark
    at_mark_usd = None if mark is None else now.filled_count * market.contract_size * mark
    return FeeEstimate(
        maker_fee_rate_bps=maker_bps,
        taker_fee_rate_bps=taker_bps,
        est_taker_fee_uusdc=uusdc(now.taker_fee_usd),
        est_maker_fee_uusdc=uusdc(now.maker_fee_usd),
        est_spread_cost_uusdc=None if at_mark_usd is None else uusdc(sign * (now.value_usd - at_mark_usd)),
        est_total_cost_uusdc=uusdc(cost_usd),
        breakeven_pips=pips(instrument, sign * cost_usd / units, against_trader) if units else None,
    )


def _margin(instrument: InstrumentView, margin: MarginPreview) -> MarginImpact:
    equity_usd = margin.equity_after_usd
    return MarginImpact(
        im_delta=uusdc(margin.initial_change_usd),
        im_held_after=uusdc(margin.initial_after_usd),
        free_collateral_after=uusdc(margin.free_after_usd),
        utilization_after_bps=round(margin.initial_after_usd / equity_usd / BPS) if equity_usd > 0 else None,
        position_if_filled=number(margin.position_after),
        liquidation_price_pips=pips(instrument, margin.liquidation_price),
    )


def _would_reject(refusal: Refusal) -> WouldReject:
    return WouldReject.model_validate(restate(refusal.problem()), from_attributes=True)


def _next_step(preview: Preview, asked: OrderArguments) -> str:
    if preview.would_reject:
        return f"Nothing is placed. Do not place it now: it would be refused. {preview.would_reject.hint}"
    then = (
        "is then sent at once" if preview.route.rule else "then waits for a human, who reads your rationale"
    )
    caution = " Read the warnings first." if preview.warnings else ""
    if preview.terms.count < asked.count:
        caution += f" max_cost buys only {quantity(preview.terms.count)} of the {asked.count:,}."
    # The echo of a market order has a price, and may have another count, so it cannot be sent back.
    as_sent = f" (count {asked.count}, and no price_pips)" if asked.order_type == "market" else ""
    return (
        f"Nothing is placed yet.{caution} Within 60 s, call place_order with the fields that you staged"
        f"{as_sent}, the confirm_token and a new client_order_id. The order {then}."
    )


class PlaceArguments(OrderArguments):
    confirm_token: str = Field(max_length=256, description="from stage_order")
    client_order_id: ClientOrderId = Field(
        None, description="your own id, new for each order. Repeating a call with it never places twice"
    )
    rationale: str | None = Field(
        None, max_length=10_000, description="why, in a sentence or two, for the human who decides"
    )
    probability: Probability | None = Field(
        None,
        description="your own chance, 0 to 1, that `side` wins, whether you buy or sell it. "
        "On a perp or future, that the trade makes money. The human sees it, and it is scored",
    )


class Placed(Outcome):
    replayed: bool = Field(description="true: an earlier call made this request, and this one made nothing")


@tool("Place a staged order", "write", effect="places")
async def place_order(call: Call, args: PlaceArguments) -> Placed:
    """Step 2 of 2. Send the same fields as to stage_order, with its confirm_token. Your limits are checked
    first. Read `status`. accepted_rested, accepted_fully_filled, accepted_ioc_canceled: the venue took it;
    see filled_count. rejected: not placed; see reject_reason. pending_approval: NOT placed yet; a human has
    until expires_at_ns (15 minutes at most) to decide, so wait with get_request and do not place it again.
    unknown: it may be live; never place it again, wait with get_request. If this call times out or its reply
    is lost, repeat it unchanged with the same client_order_id."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    intent = replace(args.intent(instrument), probability=args.probability)
    order = Submission(intent, args.confirm_token.strip(), args.client_order_id, args.rationale)
    with prices_in_pips(instrument, intent):
        submitted = await submit(call.desk, call.caller, order)
    answer = outcome(call, submitted.request)
    if submitted.is_replay:
        answer = answer.model_copy(update={"next_step": f"{_REPLAYED} {answer.next_step}"})
    return Placed(**dict(answer), replayed=submitted.is_replay)
