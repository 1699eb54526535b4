"""What the answer to an order proves. A refusal can come inside HTTP 200, and an error can hide an order."""

import re
from dataclasses import replace
from decimal import Decimal

import httpx

from signoff_server.core.records import VenueOrder
from signoff_server.venues.polymarket.hosts import Host, error_in
from signoff_server.venues.polymarket.listing import COUNT_STEP
from signoff_server.venues.polymarket.rows import OrderReply
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import OrderStatus

_PLACED = ("live", "matched", "delayed")
# With these words the order exists, or the venue gave up on the request midway.
_IN_DOUBT = re.compile(
    r"duplicat|already exists|delay|could not (insert|run)|context cancel|deadline|timed? ?out", re.I
)
_NOT_TAKING_ORDERS = re.compile(r"post-only mode|cancel-only|trading is currently disabled", re.I)
# Polymarket's guide to its errors lists these under HTTP 500. None of them leaves an order.
_REFUSED_AS_500 = re.compile(
    r"(order timed out|FOK orders are filled or killed|there are no matching orders)\.?", re.I
)
_TURNED_AWAY = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
_CODES = {
    "not enough balance": Code.INSUFFICIENT_BALANCE,
    "crosses book": Code.POST_ONLY_WOULD_CROSS,
    "fully filled": Code.FOK_NOT_FILLABLE,
    "filled or killed": Code.FOK_NOT_FILLABLE,
    "tick size": Code.INVALID_PRICE,
    "lower than the minimum": Code.INVALID_COUNT,
    "min size": Code.INVALID_COUNT,
    "not yet ready": Code.MARKET_CLOSED,
}


def judge(clob: Host, answer: httpx.Response, sent: VenueOrder) -> Accepted | Refused | Unknown:
    said, status = error_in(answer), answer.status_code
    if status == httpx.codes.TOO_MANY_REQUESTS:
        return Refused(Code.VENUE_UNAVAILABLE, clob.complaint(answer))
    if not answer.is_success:
        is_refusal = (
            status in _TURNED_AWAY
            or (status == httpx.codes.BAD_REQUEST and said and not _IN_DOUBT.search(said))
            or (status == httpx.codes.INTERNAL_SERVER_ERROR and _REFUSED_AS_500.fullmatch(said.strip()))
            or (status == httpx.codes.SERVICE_UNAVAILABLE and _NOT_TAKING_ORDERS.search(said))
        )
        return _refused(said, clob.complaint(answer), sent) if is_refusal else Unknown(clob.complaint(answer))
    try:
        reply = clob.parse(OrderReply, answer)
    except Refusal as unreadable:
        return Unknown(unreadable.cause)
    state = (reply.status or "").lower()
    if reply.success and reply.order_id and state in _PLACED and not said:
        order = replace(sent, ref=reply.order_id)
        return Accepted(_as_matched(order, reply) if state == "matched" else order)
    # The SDK takes "unmatched" for a refusal, and the guide says that such an order rests.
    if said and state not in (*_PLACED, "unmatched") and not _IN_DOUBT.search(said):
        return _refused(said, f"Polymarket said: {clob.wire.quote(said)}", sent)
    return Unknown(f"Polymarket's answer was unclear: {clob.wire.quote(said or state or 'it was empty')}")


def with_fills(order: VenueOrder, filled_count: Decimal, *, has_ended: bool) -> VenueOrder:
    """A market buy on the site is sized in cash, so a better price gets it more shares than it named."""
    is_filled = filled_count > order.count - COUNT_STEP
    status: OrderStatus = "filled" if is_filled else "canceled" if has_ended else "open"
    return replace(order, count=max(order.count, filled_count), filled_count=filled_count, status=status)


def _as_matched(order: VenueOrder, reply: OrderReply) -> VenueOrder:
    """Amounts that are blank, or more than the order could give, are left for a look-up to supply."""
    is_buy, gave, got = order.action == "buy", reply.making_amount, reply.taking_amount
    most_given = order.count * order.limit_price + COUNT_STEP if is_buy else order.count
    if not gave or not got or gave > most_given:
        return order
    return with_fills(order, got if is_buy else gave, has_ended=order.tif != "gtc")


def _refused(said: str, reason: str, sent: VenueOrder) -> Refused:
    code = next((code for words, code in _CODES.items() if words in said.lower()), Code.VENUE_REFUSED)
    if code is Code.INSUFFICIENT_BALANCE and sent.action == "sell":
        return Refused(Code.INSUFFICIENT_POSITION, f"{reason} Shares just bought take a moment to arrive.")
    if "maker address not allowed" in said:
        reason += " The account's wallet or wallet_type is wrong: `signoff doctor` checks them."
    return Refused(code, reason)
