"""The two steps of an order: preview_order shows it, and place_order makes it a request."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from signoff_server.core.intent import Intent
from signoff_server.core.market import Market
from signoff_server.desk.approval.confirm import confirm
from signoff_server.desk.approval.stage import Preview, stage
from signoff_server.tools.arguments import AnyCase, Arguments, Probability, invalid
from signoff_server.tools.outcomes import summary
from signoff_server.tools.plain.errors import reworded, reworded_cause
from signoff_server.tools.plain.markets import SIDES, has_named_outcomes, market_named
from signoff_server.tools.plain.requests import OrderFields, Outcome, order_fields, outcome, with_fills
from signoff_server.tools.plain.shapes import (
    Dollars,
    OnAccount,
    SentAmount,
    SentCount,
    SentPrice,
    Symbol,
    on_account,
)
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Result, Time
from signoff_shared.api.views import OrderWarning
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, ZERO, Exact, plain, usd, usd_price
from signoff_shared.orders import Action, Side, TimeInForce, can_rest
from signoff_shared.text import clip

_ONLY_FOR_PLACING = ("confirm_token", "client_order_id", "rationale", "probability")
_REPLAYED = "This call made no new order: an earlier one made this request. "
_NAMES = ("symbol", "side")  # a market or an outcome may be called None
_BLANK = re.compile(r"\s*(null|none)?\s*", re.I)
_ZERO = re.compile(r"\$?0(\.0+)?")


def _with_blanks(sent: dict[str, Any]) -> dict[str, Any]:
    """A model that fills in every argument writes "null" in those that it does not use."""
    texts = {name: value for name, value in sent.items() if isinstance(value, str) and name not in _NAMES}
    return sent | {name: None for name, text in texts.items() if _BLANK.fullmatch(text)}


class OrderArguments(Arguments):
    symbol: Symbol
    action: Annotated[Action, AnyCase] = Field(
        description="sell only closes what you hold, except on margin. To bet against an event, buy side no"
    )
    count: SentCount | None = Field(
        None, description="how many contracts, shares or coins; or give amount_usd"
    )
    amount_usd: SentAmount | None = Field(
        None, description='dollars to trade at most, such as "20"; fees come on top'
    )
    side: Annotated[str, AnyCase] | None = Field(
        None, max_length=200, description="only where the market lists sides: yes (if omitted) or no"
    )
    limit_price: SentPrice | None = Field(
        None,
        description='the worst price for one, in dollars, such as "0.60"; of `side` if it has one. '
        "Omit it to trade at once, near today's price",
    )
    tif: Annotated[TimeInForce, AnyCase] | None = Field(
        None,
        description="gtc rests at limit_price, and day does until the close; ioc fills what it can; "
        "fok all or none. If omitted: day on a stock, else gtc",
    )
    reduce_only: bool | None = Field(None, description="true to close a perp or future")

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, sent: dict[str, Any]) -> dict[str, Any]:
        sent = _with_blanks(sent)
        if early := [name for name in _ONLY_FOR_PLACING if sent.get(name) is not None]:
            raise ValueError(f"Send {' and '.join(early)} to place_order, not to preview_order")
        sent = {name: value for name, value in sent.items() if name not in _ONLY_FOR_PLACING}
        for unused, used in (("count", "amount_usd"), ("amount_usd", "count")):
            if sent.get(used) is not None and _ZERO.fullmatch(str(sent.get(unused))):
                sent[unused] = None
        is_in_dollars = isinstance(count := sent.get("count"), str) and count.lstrip().startswith("$")
        if is_in_dollars and sent.get("amount_usd") is None:
            return sent | {"count": None, "amount_usd": count}
        return sent

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if (self.count is None) == (self.amount_usd is None):
            raise ValueError("Give exactly one of count, which is how many, and amount_usd, in dollars")
        return self

    def intent(self, instrument_id: int, market: Market) -> Intent:
        payoff, tif = market.payoff, self.tif or market.tifs[0]
        if self.limit_price is not None:
            _check_units(self.limit_price, market)
        elif self.tif == "gtc":
            raise invalid("limit_price", "an order that rests (gtc) needs one. To trade at once, omit tif.")
        return Intent(
            instrument_id=instrument_id,
            side=self._side(market) if payoff.has_two_sides else self._no_side(market),
            action=self.action,
            count=self.count or ZERO,
            size_usd=self.amount_usd,
            limit_price=self.limit_price,
            tif="ioc" if self.limit_price is None and can_rest(tif) else tif,
            # A sale of what is paid for in full can only reduce.
            reduce_only=bool(self.reduce_only) and (payoff.is_margined or self.action == "buy"),
        )

    def _side(self, market: Market) -> Side:
        """It may be given as the outcome's own name."""
        names = dict(zip((name.casefold() for name in market.outcomes), SIDES, strict=True))
        by_side = {side: side for side in SIDES}
        if self.side is None and not has_named_outcomes(market):
            return "yes"
        if side := (names | by_side).get((self.side or "").casefold()):
            return side
        yes, no = (f" for {clip(name, 80)}" * has_named_outcomes(market) for name in market.outcomes)
        raise invalid("side", f"send yes{yes} or no{no}. Buying or selling goes in action.")

    def _no_side(self, market: Market) -> Side:
        if market.payoff.is_outright and self.side == "short":
            raise invalid(
                "side", f"{market.payoff.noun} cannot be sold short. To sell what you hold, leave it out."
            )
        same = (None, "null", "none", "yes", self.action, "long" if self.action == "buy" else "short")
        if self.side not in same:
            cause = f"{market.payoff.noun} has no sides. Leave it out, and send action buy or sell."
            raise invalid("side", cause)
        return "yes"


def _check_units(price: Decimal, market: Market) -> None:
    """On a contract that pays $1, 60 is probably cents and 6000 pips. Neither is guessed."""
    if price <= market.payoff.lowest_price:
        hint = 'Send a price like "0.60", or leave it out to trade at once.'
        raise Refusal(
            Code.INVALID_PRICE, "limit_price: it must be above zero.", hint=hint, fields=["limit_price"]
        )
    if price < (payout := market.payoff.highest_price):
        return
    cause = f"limit_price: it is in dollars, and {usd_price(price)} is no price for what pays {usd(payout)}."
    meant = next((price * unit for unit in (CENT, CENT * CENT) if price * unit < payout), None)
    if meant is None or price == 100:
        hint = 'Send a price like "0.60". For the dollars to spend, send amount_usd.'
    else:
        hint = f'If you mean {plain(meant / CENT)}¢, send "{usd_price(meant)[1:]}".'
    raise Refusal(Code.INVALID_PRICE, cause, hint=hint, fields=["limit_price"])


class FillsNow(Result):
    count: Exact
    average_price: Dollars | None


class Previewed(OrderFields, OnAccount):
    summary: str
    title: str
    notional_usd: Dollars = Field(description="what your caps count")
    fee_usd: Dollars = Field(description="if it all fills at the limit")
    count_after_fee: IfAny[Exact] = Field(None, description="where the fee is taken from the coins bought")
    is_exit: bool = Field(description="true: it only closes, and so has no can_lose_usd or can_win_usd")
    can_lose_usd: IfAny[Dollars] = Field(
        None, description="with the fee: at worst, or if the price moves by on_a_move_of"
    )
    on_a_move_of: IfAny[Dollars] = Field(None, description="where a loss has no limit")
    can_win_usd: IfAny[Dollars] = Field(None, description="after the fee, where a gain has a limit")
    fills_now: FillsNow | None = Field(description="null: there is no quote")
    warnings: list[OrderWarning]
    route: Literal["automatic", "needs_approval", "refused"] = Field(description="if it were placed now")
    route_reason: str
    refusal_code: IfAny[str] = None
    confirm_token: str
    confirm_expires_at: Time
    next_step: str


@tool("Preview an order", "write")
async def preview_order(call: Call, args: OrderArguments) -> Previewed:
    """Step 1 of 2 for every order. It places nothing. Give count or amount_usd. Check that `summary` is what
    you mean, and read the warnings and `route`: automatic, needs_approval or refused. Then call place_order
    with the confirm_token within 60 s."""
    instrument = (await market_named(call, args.symbol)).instrument
    market = (await call.markets.get_market(instrument.instrument_id)).market
    preview = await stage(call.desk, call.caller, args.intent(instrument.instrument_id, market))
    about, stakes, now, refusal = call.about, preview.stakes, preview.execution, preview.would_reject
    is_exit, terms = preview.is_exit, preview.terms
    pays_in_coin = terms.action == "buy" and market.fees.is_taken_from_buys
    return Previewed(
        **on_account(call),
        **order_fields(instrument, terms),
        summary=summary(instrument, terms, preview.notional_usd, about.account, about.mode),
        title=clip(market.title, 200),
        notional_usd=preview.notional_usd,
        fee_usd=stakes.fee_usd,
        count_after_fee=market.received_count(terms.count, is_maker=False) if pays_in_coin else None,
        is_exit=is_exit,
        can_lose_usd=None if is_exit else stakes.loss_usd,
        on_a_move_of=None if is_exit else stakes.adverse_move,
        can_win_usd=None if is_exit else stakes.win_usd,
        fills_now=FillsNow(count=now.filled_count, average_price=now.average_price) if now else None,
        warnings=preview.warnings,
        route="refused" if refusal else "automatic" if preview.route.rule else "needs_approval",
        route_reason=reworded_cause(refusal.cause) if refusal else preview.route.why,
        refusal_code=refusal.code.value if refusal else None,
        confirm_token=preview.confirm_token,
        confirm_expires_at=preview.confirm_expires_at_ns,
        next_step=_next_step(preview),
    )


def _next_step(preview: Preview) -> str:
    if preview.would_reject:
        return f"Do not place it: it would be refused. {reworded(preview.would_reject.hint)}"
    caution = " Read the warnings first." * bool(preview.warnings)
    then = "is then sent at once" if preview.route.rule else "then waits for a human"
    return f"Nothing is placed yet.{caution} Call place_order with the confirm_token. The order {then}."


class PlaceArguments(Arguments):
    confirm_token: str = Field(max_length=256, description="from preview_order")
    client_order_id: str | None = Field(None, max_length=256, description="your own id, new for each order")
    rationale: str | None = Field(
        None, max_length=10_000, description="why, in a sentence or two, for the human who decides"
    )
    probability: Probability | None = Field(
        None,
        description="your own chance, 0 to 1, that the side traded wins, whether you buy or sell it; "
        "with no sides, that the trade makes money. The human sees it",
    )

    @model_validator(mode="before")
    @classmethod
    def _follows_a_preview(cls, sent: dict[str, Any]) -> dict[str, Any]:
        sent = _with_blanks(sent)
        if terms := [name for name in OrderArguments.model_fields if sent.get(name) not in (None, "")]:
            if sent.get("confirm_token") is None:
                raise ValueError("Call preview_order with the order first, and send its confirm_token here")
            raise ValueError(
                f"Leave out {', '.join(terms)}: the confirm_token stands for the previewed order"
            )
        return {name: value for name, value in sent.items() if name not in OrderArguments.model_fields}


class Placed(Outcome):
    replayed: bool = Field(description="true: an earlier call made this request, and this one made nothing")


@tool("Place a previewed order", "write", effect="places")
async def place_order(call: Call, args: PlaceArguments) -> Placed:
    """Step 2 of 2: asks for the order that you previewed. Read `status` and `next_step`. pending_approval is
    normal: NOT placed yet, a human decides, so wait with get_request and do not ask again. If this call times
    out or fails, repeat it with the same confirm_token, which never places twice."""
    submitted = await confirm(
        call.desk,
        call.caller,
        args.confirm_token.strip(),
        client_order_id=args.client_order_id,
        rationale=args.rationale,
        probability=args.probability,
        within_s=call.most_wait_s,
    )
    answer = await with_fills(call, outcome(call, submitted.request))
    next_step = _REPLAYED * submitted.is_replay + answer.next_step
    return Placed(**dict(answer) | {"next_step": next_step}, replayed=submitted.is_replay)
