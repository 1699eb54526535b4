"""The limitless_ tools. A resting order's price goes inside its `timeInForce`."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from signoff_server.core.intent import Intent
from signoff_server.core.market import Market
from signoff_server.core.records import Balance, MarketQuery
from signoff_server.tools.arguments import invalid
from signoff_server.tools.parlayx.cancelling import A_SWEEP, cancel_each, cancel_within
from signoff_server.tools.parlayx.common import ByToken, Cash, Dialect, ShareFill
from signoff_server.tools.parlayx.exchanges import LIMITLESS, Place, find_market
from signoff_server.tools.parlayx.orders import Order, WhichOrder, find_order
from signoff_server.tools.parlayx.placing import (
    ONE_ORDER,
    Approved,
    Chance,
    Entry,
    EntryError,
    Keyed,
    Policy,
    already_stored,
    intents_of,
    place,
)
from signoff_server.tools.parlayx.polymarket import ShareOrder, TokenPosition, fill_bound
from signoff_server.tools.parlayx.reading import Holding
from signoff_server.tools.parlayx.shapes import (
    AnyCase,
    Direction,
    Dollars,
    Name,
    PageToken,
    Price,
    Sent,
    Size,
    Status,
)
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO, Exact
from signoff_shared.orders import Side
from signoff_shared.text import clip

_MARKETS_PER_PAGE = 30


class SlugPosition(TokenPosition):
    market_slug: str | None

    @classmethod
    def own_fields(cls, held: Holding) -> dict[str, object]:
        return super().own_fields(held) | {"market_slug": held.market.aliases.get("slug")}


class Collateral(Cash):
    total: Dollars

    @classmethod
    def of(cls, balance: Balance) -> Self:
        return cls(
            available=balance.available_usd, total=balance.total_usd + (balance.unconverted_usd or ZERO)
        )


class Token(CamelResult):
    name: str
    token_id: str
    price: IfAny[Dollars] = Field(None, description="indicative")


class MarketRow(CamelResult):
    market_slug: str
    title: str
    categories: list[str]
    expires_at: IfAny[Time]
    min_size: IfAny[Exact] = Field(description="shares, of a resting order")
    outcomes: list[Token]

    @classmethod
    def of(cls, market: Market) -> Self:
        tokens = [market.aliases[name] for name in ("yes_token", "no_token") if name in market.aliases]
        prices = [*market.indicative_prices, None, None]
        return cls(
            market_slug=market.aliases.get("slug", market.symbol),
            title=clip(market.title, 200),
            categories=list(market.categories),
            expires_at=market.closes_at_ns,
            min_size=market.min_resting_count,
            outcomes=[
                Token(name=name, token_id=token, price=price)
                for name, token, price in zip(market.outcomes, tokens, prices, strict=False)
            ],
        )


class MarketSearch(Sent):
    slug: Name | None = None
    page_token: PageToken = None


class Markets(CamelResult):
    markets: list[MarketRow]
    next_page_token: str | None


@LIMITLESS.tool("List markets")
async def list_markets(call: Call, args: MarketSearch) -> Markets:
    """One page of the Limitless markets that can be traded, which list_events does not carry."""
    if args.slug is not None:
        listing = await call.markets.find_market(args.slug, "slug")
        return Markets(markets=[MarketRow.of(listing.market)], next_page_token=None)
    query = MarketQuery(limit=_MARKETS_PER_PAGE, cursor=args.page_token)
    page = await call.markets.list_markets(query)
    return Markets(
        markets=[MarketRow.of(each.market) for each in page.items], next_page_token=page.next_cursor
    )


class TimeInForce(Policy):
    type: Annotated[Literal["GTC", "FAK", "FOK"], AnyCase] = Field(description="FOK is refused")
    price: Price | None = Field(None, description="GTC: dollars a share")
    post_only: bool | None = Field(None, description="GTC only")
    amount_unit: Annotated[Literal["USD", "SHARES"], AnyCase] | None = Field(None, description="FAK BUY only")
    max_fill_price: Price | None = Field(None, description="FAK BUY: its ceiling")
    min_fill_price: Price | None = Field(None, description="FAK SELL: its floor")


class LimitlessOrder(Sent):
    market_slug: Name
    token_id: Name
    side: Annotated[Direction, AnyCase] = Field(description="SELL only closes shares held")
    type: Annotated[Literal["LIMIT", "MARKET"], AnyCase] = Field(description="LIMIT for GTC, else MARKET")
    amount: Size = Field(description="dollars on a FAK BUY unless amountUnit is shares; else shares")
    time_in_force: TimeInForce = Field(default_factory=lambda: TimeInForce(type="FAK"))
    stp_policy: Annotated[Literal["CANCEL_TAKER", "CANCEL_MAKER", "CANCEL_BOTH"], AnyCase] | None = Field(
        None, description="only CANCEL_TAKER is taken"
    )
    probability: Chance = None

    @model_validator(mode="after")
    def _is_of_one_type(self) -> Self:
        policy, rests = self.time_in_force, self.time_in_force.type == "GTC"
        bound = fill_bound(self.side, policy.max_fill_price, policy.min_fill_price)
        mistakes = {
            "type is LIMIT with a timeInForce of GTC, and else MARKET": rests != (self.type == "LIMIT"),
            "GTC needs timeInForce.price, and takes no fill price": rests and (bound or not policy.price),
            "price and postOnly are for GTC": not rests and (policy.price or policy.post_only),
            "amountUnit is for a FAK BUY": policy.amount_unit and (rests or self.side == "SELL"),
            "Limitless does not hold a FOK to its price, so Signoff sends none. Use FAK": policy.type
            == "FOK",
            "that stpPolicy could cancel another agent's order": self.stp_policy
            not in (None, "CANCEL_TAKER"),
        }
        if cause := next((cause for cause, is_made in mistakes.items() if is_made), None):
            raise ValueError(cause)
        return self


async def _intent(call: Call, order: LimitlessOrder) -> Intent:
    market, policy = await find_market(call, order.market_slug, "slug"), order.time_in_force
    sides: dict[str | None, Side] = {market.aliases.get("no_token"): "no", market.aliases["yes_token"]: "yes"}
    if order.token_id not in sides:
        raise invalid("tokenId", "it is not an outcome of that marketSlug.")
    is_in_dollars = order.side == "BUY" and policy.type != "GTC" and policy.amount_unit != "SHARES"
    return Intent(
        market.instrument_id,
        sides[order.token_id],
        "buy" if order.side == "BUY" else "sell",
        count=ZERO if is_in_dollars else order.amount,
        limit_price=policy.price or policy.max_fill_price or policy.min_fill_price,
        tif=policy.tif,
        post_only=bool(policy.post_only),
        size_usd=order.amount if is_in_dollars else None,
        probability=order.probability,
    )


class Taken(CamelResult):
    order_id: str
    status: Status


class Submitted(Taken, Approved):
    pass


class OneOrder(Keyed, LimitlessOrder):
    pass


@LIMITLESS.tool("Submit an order", "places", ONE_ORDER)
async def submit_order(call: Call, args: OneOrder) -> Submitted:
    """Buy or sell an outcome's shares, which pay $1 or nothing. A FAK needs its fill price."""
    outcome = await place(call, LIMITLESS, [await _intent(call, args)], args)
    return Submitted(approval=outcome.approval, order_id=outcome.only.id, status=outcome.only.status)


CancelOutcome = Literal["CANCELLED", "COMPLETED", "NOT_FOUND", "UNKNOWN"]
_CANCEL_OUTCOMES: dict[Status, CancelOutcome] = {
    "CANCELLED": "CANCELLED",
    "REJECTED": "CANCELLED",
    "FILLED": "COMPLETED",
}


class Sweep(Sent):
    order_id: list[Name] | None = Field(None, min_length=1, max_length=5, description="not with marketSlug")
    market_slug: Name | None = None
    page_token: PageToken = Field(None, description="never needed")

    @model_validator(mode="after")
    def _is_narrowed_once(self) -> Self:
        if self.order_id and self.market_slug is not None:
            raise ValueError("Give at most one of orderId and marketSlug")
        return self


class Cancelled(CamelResult):
    order_id: str
    outcome: CancelOutcome = Field(description="UNKNOWN may yet fill")


class Swept(CamelResult):
    results: list[Cancelled]
    next_page_token: None = Field(None, description="one call tries every order")


@LIMITLESS.tool("Cancel orders", "cancels", A_SWEEP)
async def cancel_orders(call: Call, args: Sweep) -> Swept:
    """Cancel all your orders, up to five by id, or those on one market. Read each outcome."""
    named = {each: await or_none(find_order(call, LIMITLESS, each)) for each in args.order_id or []}
    if named:
        orders = await cancel_each(call, LIMITLESS, [order for order in named.values() if order])
    else:
        within = (
            None if args.market_slug is None else Place(await find_market(call, args.market_slug, "slug"))
        )
        orders = await cancel_within(call, LIMITLESS, within)
    results = [
        Cancelled(order_id=each.id, outcome=_CANCEL_OUTCOMES.get(each.status, "UNKNOWN")) for each in orders
    ]
    results += [Cancelled(order_id=each, outcome="NOT_FOUND") for each, order in named.items() if not order]
    return Swept(results=results)


class Replacement(WhichOrder):
    replacement: LimitlessOrder


async def _replacing(call: Call, change: Replacement) -> Intent:
    if (old := (await find_order(call, LIMITLESS, change.order_id)).placed) is None:
        hint = "To change one that is PENDING, cancel it and submit another."
        raise Refusal(Code.ORDER_NOT_OPEN, "That order has not been placed.", hint=hint)
    return replace(await _intent(call, change.replacement), replaces_order_id=old.order_id)


class Replaced(CamelResult):
    order_id: str = Field(description="of the old order")
    cancel_outcome: Literal["PENDING", "SKIPPED"] | CancelOutcome = Field(
        description="PENDING and SKIPPED: the old order still rests"
    )
    replacement_outcome: Literal["ACCEPTED", "REJECTED", "UNKNOWN"] = Field(
        description="ACCEPTED may be PENDING"
    )
    replacement: Taken | None
    replacement_error: IfAny[EntryError]

    @classmethod
    def of(cls, old: Order, entry: Entry) -> "Replaced":
        is_refused = entry.error is not None and not entry.is_in_doubt
        still_rests: Literal["PENDING", "SKIPPED", "UNKNOWN"] = "SKIPPED" if is_refused else "PENDING"
        if entry.is_in_doubt or (old.placed and old.placed.cancel_reason):
            still_rests = "UNKNOWN"
        return cls(
            order_id=old.id,
            cancel_outcome=_CANCEL_OUTCOMES.get(old.status, still_rests),
            replacement_outcome="REJECTED" if is_refused else "UNKNOWN" if entry.is_in_doubt else "ACCEPTED",
            replacement=None if is_refused else Taken(order_id=entry.order.id, status=entry.order.status),
            replacement_error=entry.error,
        )


class ReplacedAll(Approved):
    results: list[Replaced] = Field(description="in request order")


async def _replace(call: Call, changes: list[Replacement], intents: list[Intent], args: Keyed) -> ReplacedAll:
    outcome = await place(call, LIMITLESS, intents, args)
    with already_stored(outcome.approval.pending_id):
        results = [
            Replaced.of(await find_order(call, LIMITLESS, change.order_id), entry)
            for change, entry in zip(changes, outcome.entries, strict=True)
        ]
    return ReplacedAll(approval=outcome.approval, results=results)


_A_REPLACEMENT = (
    " A replacement is held to your limits like a new order. While its status is PENDING it is NOT placed "
    "and the old order rests: wait with get_request. If the old one fills further first, it is not sent. "
    "UNKNOWN: it may be live, so read it back."
)


class OneReplacement(Keyed, Replacement):
    pass


class ReplacedOne(Replaced, Approved):
    pass


@LIMITLESS.tool("Replace an order", "places", _A_REPLACEMENT)
async def replace_order(call: Call, args: OneReplacement) -> ReplacedOne:
    """Cancel a resting order and place another, which has a new orderId."""
    replaced = await _replace(call, [args], [await _replacing(call, args)], args)
    return ReplacedOne(**dict(replaced.results[0]), approval=replaced.approval)


class Replacements(Keyed):
    orders: list[Replacement] = Field(min_length=1, max_length=2)


@LIMITLESS.tool("Replace a batch", "places", _A_REPLACEMENT)
async def replace_orders(call: Call, args: Replacements) -> ReplacedAll:
    """Replace one or two resting orders. They are decided together."""
    return await _replace(call, args.orders, await intents_of(call, args.orders, _replacing), args)


_READS, _CANCEL = Dialect(LIMITLESS, ByToken, ShareOrder, ShareFill, SlugPosition, Collateral).tools()
READS = (*_READS, list_markets)
WRITES = (submit_order, _CANCEL, cancel_orders, replace_order, replace_orders)
