"""When a stop or a take-profit fires, and which triggers may be set."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from signoff_server.core.closing import worst_price
from signoff_server.core.intent import check_typed_price
from signoff_server.core.market import Book, Level, Market, Quote
from signoff_server.core.marks import Pricing
from signoff_shared.api.drafts import Triggers
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId, Protection, is_no_worse
from signoff_shared.money import ZERO, usd_price
from signoff_shared.orders import on_side

Trigger = Literal["stop", "take"]

STRAY_BELOW_USD = Decimal(10)  # of `Market.risk_price`: 10 event contracts
CONFIRMED_AFTER_NS = SECOND_NS // 2


@dataclass(frozen=True)
class Hit:
    trigger: Trigger
    price: Decimal
    limit_price: Decimal
    is_firm: bool  # the book can take the whole order within its limit; else a second reading must agree


def protection_for(
    market: Market, position: PositionId, count: Decimal, triggers: Triggers, price_now: Decimal | None
) -> Protection:
    """It refuses a trigger that `price_now` has already reached, since that is a close by another name."""
    stop, worst, take = triggers.stop_price, triggers.worst_price, triggers.take_price
    side, action = position.side, position.action
    if market.why_no_close:
        raise Refusal(Code.NOT_SUPPORTED, market.why_no_close, hint="Leave out the stop and the take-profit.")
    if stop is None and (take is None or worst is not None):
        cause = "A worst price belongs to a stop." if worst is not None else "No trigger was given."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Give a stop, a take-profit or both.")
    for price in (stop, worst, take):
        if price is not None:
            check_typed_price(price, side, market)
    if stop is not None and worst is None:
        worst = worst_price(market, side, action, stop)
    worse, better = ("below", "above") if action == "sell" else ("above", "below")
    for name, price, way, other_name, other in (
        ("stop", stop, worse, "the price", price_now),
        ("take-profit", take, better, "the price", price_now),
        ("stop", stop, worse, "the take-profit", take),
    ):
        if price is not None and other is not None and (price >= other if way == "below" else price <= other):
            cause = (
                f"The {name} must be {way} {other_name}, {usd_price(other)}, and {usd_price(price)} is not."
            )
            hint = "Check it: prices are of the side held. To get out now, close the position."
            raise Refusal(Code.INVALID_PRICE, cause, hint=hint)
    if stop is not None and worst is not None and not is_no_worse(action, stop, worst):
        cause = f"The worst price must be at or {worse} the stop, {usd_price(stop)}."
        raise Refusal(Code.INVALID_PRICE, cause, hint="Leave it out, and Signoff sets one.")
    return Protection(position=position, count=count, stop_price=stop, worst_price=worst, take_price=take)


def watched_prices(
    market: Market, book: Book, position: PositionId, count: Decimal
) -> dict[Trigger, Decimal | None]:
    """What each trigger is compared with. `None`: the book says nothing of it.

    A stop follows the mark. In a book too wide for one it follows the ask (the bid, when short), since a
    bid that is pulled says nothing, and a seller who asks less does. A take-profit follows what it would get.
    """
    venue_mark = None if book.venue_mark is None else on_side(book.venue_mark, position.side)
    if venue_mark is not None and not (book.bids or book.asks):
        return {"stop": venue_mark, "take": venue_mark}
    bid, ask = (_firm_price(market, book.facing(position.side, way), count) for way in ("sell", "buy"))
    near, far = (bid, ask) if position.action == "sell" else (ask, bid)
    mark = Quote(bid, ask, None, book.as_of_ns, venue_mark).mark_for(market.payoff)
    if market.has_partial_book and (bid or ask) and (last := book.last_price):
        # One exchange's quote can stray while the market stays, so its last trade must bear it out.
        last = min(max(last, bid or last), ask or last)
        mark = (max if position.action == "sell" else min)(last, mark or last)
    return {"stop": far if mark is None else mark, "take": near}


def find_hit(market: Market, book: Book, protection: Protection, count: Decimal) -> Hit | None:
    position = protection.position
    levels = market.facing(book, position.side, position.action)
    is_believed = not market.has_partial_book or book.quote().mark_for(market.payoff) is not None
    for trigger, price in watched_prices(market, book, position, count).items():
        limit = protection.limit_price(trigger)
        if price is not None and limit is not None and _has_reached(protection, trigger, price):
            within = [each for each in levels if is_no_worse(position.action, each.price, limit)]
            is_firm = sum(each.count for each in within) >= count and _firm_price(market, within) is not None
            return Hit(trigger, price, limit, is_firm and is_believed)
    return None


def may_be_hit(protection: Protection, pricing: Pricing | None) -> bool:
    """By the mark alone, which is read for many markets at once."""
    if pricing is None or pricing.mark is None:
        return True
    price = on_side(pricing.mark.price, protection.position.side)
    return _has_reached(protection, "stop", price) or _has_reached(protection, "take", price)


def _has_reached(protection: Protection, trigger: Trigger, price: Decimal) -> bool:
    action, stop, take = protection.position.action, protection.stop_price, protection.take_price
    if trigger == "stop":
        return stop is not None and is_no_worse(action, stop, price)
    return take is not None and is_no_worse(action, price, take)


def _firm_price(market: Market, levels: list[Level], enough_count: Decimal | None = None) -> Decimal | None:
    """The best price with real size up to it: `STRAY_BELOW_USD`, or enough for a smaller position.

    The size that a partial book shows says nothing of what would fill, so any will do.
    """
    if market.has_partial_book:
        return levels[0].price if levels else None
    depth = ZERO
    for level in levels:
        depth += level.count
        is_sizeable = market.payoff.value_usd(depth, market.risk_price(level.price)) >= STRAY_BELOW_USD
        if is_sizeable or (enough_count is not None and depth >= enough_count):
            return level.price
    return None
