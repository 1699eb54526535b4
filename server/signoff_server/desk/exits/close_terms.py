"""Work out the order that closes a position, and what it would realise."""

from decimal import Decimal

from signoff_server.core import exit_wording as wording
from signoff_server.core.closing import Room, tighter, tradable, worst_price
from signoff_server.core.hours import hours_breach, shut_refusal, would_wait
from signoff_server.core.intent import check_count, check_typed_price
from signoff_server.core.limits import close_breach
from signoff_server.core.market import Market
from signoff_server.core.valuation import through
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.exits.holdings import Held
from signoff_server.desk.risk.pretrade import PretradeCheck
from signoff_server.store.lots import open_lots
from signoff_server.store.tx import Tx
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId
from signoff_shared.money import plain, quantity, usd_price
from signoff_shared.orders import Terms, TimeInForce

_CHOICES = "Give a limit that you accept, wait for the book to fill, or protect it with a take-profit."


def close_terms(
    held: Held,
    now_ns: int,
    count: Decimal | None = None,
    limit_price: Decimal | None = None,
    signed: Decimal | None = None,
    *,
    may_wait: bool = False,
) -> Terms:
    """The order that closes it, at a limit no worse than `signed`. It refuses if none of it would fill.

    While the market is shut, one that `may_wait` rests through the next trading day.
    """
    market, book, position = held.snapshot.market, held.snapshot.book, held.room.position
    side, action, mark = position.side, position.action, held.snapshot.mark(position.side)
    if breach := close_breach(market, can_trade=held.account.can_trade):
        raise breach
    is_shut = would_wait(market, now_ns)
    if is_shut and not (may_wait and can_wait_for_open(market, position, now_ns)):
        hint = "Close it after the open, which no halt prevents, or at the venue."
        raise shut_refusal(market, now_ns, hint)
    count = closable_count(market, held.room, count)
    best = next((level.price for level in market.facing(book, side, action)), None) if book else None
    is_unseen = is_shut or market.is_rfq or (market.has_partial_book and best is None)
    quote, has_book = "bid" if action == "sell" else "ask", book is not None and not is_unseen
    if has_book and best is None:
        hint = "Wait for one, or protect it with a take-profit, which closes when one comes."
        raise Refusal(Code.NO_QUOTE, f"The book has no {quote}, so nothing can be closed now.", hint=hint)
    if limit_price is not None:
        check_typed_price(limit_price, side, market)
    elif mark is not None:
        limit_price = tighter(action, worst_price(market, side, action, mark), signed)
    else:
        seen = f" The best {quote} is {usd_price(best)}." if best is not None else ""
        raise Refusal(Code.NO_QUOTE, f"The market has no price to bound a close with.{seen}", hint=_CHOICES)
    terms = closing_order(market, position, count, limit_price, "day" if is_shut else "ioc")
    if has_book and best is not None and through(terms, best) < 0:
        cause = f"Nothing would fill within {usd_price(limit_price)}: the best {quote} is {usd_price(best)}"
        cause += "." if mark is None else f", and the mark is {usd_price(mark)}."
        raise Refusal(Code.NO_QUOTE, cause, hint=_CHOICES, best_usd=plain(best))
    return terms


def can_wait_for_open(market: Market, position: PositionId, now_ns: int) -> bool:
    """Only a sale. A broker holds the shares for it, whereas a buy could outlive its short, and go long."""
    has_day = market.hours is not None and "day" in market.tifs and not hours_breach(market, "day", now_ns)
    return has_day and position.action == "sell" and not market.payoff.is_margined


def closing_order(
    market: Market, position: PositionId, count: Decimal, limit_price: Decimal, tif: TimeInForce = "ioc"
) -> Terms:
    return Terms(
        instrument_id=position.instrument_id,
        side=position.side,
        action=position.action,
        count=count,
        limit_price=limit_price,
        order_type="market" if market.is_rfq else "limit",
        tif=tif,
        # A sale of what was paid for in full can only reduce.
        reduce_only=market.payoff.is_margined or (market.kind == "spot" and position.action == "buy"),
    )


def closable_count(market: Market, room: Room, asked: Decimal | None) -> Decimal:
    """Check the count that was asked for or, without one, give all that can be closed now."""
    most = tradable(room.closable, market)
    if most and asked is None:
        return most
    if not room.held:
        hint = "If it was opened a moment ago, try again in a few seconds."
        raise Refusal(Code.INSUFFICIENT_POSITION, "The venue shows no such position.", hint=hint)
    if not tradable(room.held, market):
        hint = "It stays until the market resolves, or until more is added to it."
        hint = "Sell it at the venue, or add to it and then close all." if market.kind == "spot" else hint
        raise Refusal(Code.INVALID_COUNT, wording.remainder(market, room.held), hint=hint)
    if asked is None or asked > room.closable:
        cause, hint = f"The position is {quantity(room.held)}.", f"Close {quantity(most)} or fewer."
        if room.closable < room.held:
            cause = f"Of {quantity(room.held)} held, {quantity(room.held - room.closable)} are promised to "
            cause += f"{wording.name_orders(room.lasting)}, whose outcome is not yet known."
            hint = "Wait for that, or settle the unknown outcome by hand."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause, hint=hint, cap=plain(most))
    check_count(asked, market)
    return asked


def would_realise(tx: Tx, who: Operator, held: Held, terms: Terms) -> wording.Realised:
    order, lots = PretradeCheck(tx).candidate(terms, held.snapshot), open_lots(tx, terms.instrument_id)
    return wording.realised(order.market, held.room.position, who.actor, lots, wording.expected_fills(order))
