"""Orders that Alpaca does not take: those that Signoff can tell beforehand, and Alpaca's own refusals."""

import httpx

from signoff_server.core.market import Market
from signoff_server.venues.alpaca.api import Host
from signoff_server.venues.protocol import Refused, Unknown
from signoff_shared.codes import Code
from signoff_shared.money import usd
from signoff_shared.orders import Terms, can_rest

SHUT = Refused(
    Code.MARKET_CLOSED,
    "The stock market is shut or just shutting, and Alpaca would keep this order for the next open.",
)
_NOT_PLACED = {400, 401, 403, 422, 429}
_WASH_TRADE = (
    "The account has an open order on the other side that this one could trade with, perhaps another "
    "agent's. Cancel that order, or use a price that does not cross it."
)
# By words in the message, the first that fits.
_CAUSES = {
    "wash trade": (Code.SELF_TRADE, _WASH_TRADE),
    "buying power": (Code.INSUFFICIENT_BALANCE, "Open buys and unsettled sales lower what Alpaca allows."),
    "insufficient balance": (Code.INSUFFICIENT_BALANCE, "Open orders hold part of a balance."),
    "insufficient qty": (Code.INSUFFICIENT_POSITION, "Open orders and options hold part of a position."),
    "minimal amount": (Code.INVALID_COUNT, "A buy needs $10 of a coin, or $1 of a fraction of a share."),
    "minimal qty": (Code.INVALID_COUNT, "Alpaca trades no less than about $1 of a coin."),
    "not fractionable": (Code.INVALID_COUNT, "Use a whole number of shares."),
    "sub-penny": (Code.INVALID_PRICE, "A stock's price has 2 places from $1 up, and 4 below."),
    "not tradable": (Code.MARKET_CLOSED, ""),
    "not active": (Code.MARKET_CLOSED, ""),
}


def unsupported(market: Market, terms: Terms, now_ns: int) -> Refused | None:
    if market.why_no_order:
        return Refused(Code.NOT_SUPPORTED, market.why_no_order)
    if terms.side != "yes":
        return Refused(Code.INVALID_ARGUMENT, "A stock or a coin has no NO side.")
    if terms.post_only:
        return Refused(Code.NOT_SUPPORTED, "Alpaca has no post-only order. Send a plain limit order.")
    is_fraction = market.fraction_tifs and terms.count % 1
    if terms.tif not in (tifs := (is_fraction and market.fraction_tifs) or market.tifs):
        what = "a fraction of a share" if is_fraction else market.symbol
        return Refused(
            Code.NOT_SUPPORTED, f"Alpaca takes no {terms.tif} order for {what}. Use {' or '.join(tifs)}."
        )
    if (
        terms.action == "buy"
        and not terms.reduce_only
        and terms.count * terms.limit_price < market.min_buy_usd
    ):
        return Refused(
            Code.INVALID_COUNT, f"A buy of {market.symbol} must be for {usd(market.min_buy_usd)} or more."
        )
    return SHUT if market.is_shut(now_ns) and not can_rest(terms.tif) else None


def failure(host: Host, response: httpx.Response) -> Refused | Unknown:
    """What an error in answer to an order proves."""
    complaint, message = host.complaint(response), host.message(response).lower()
    if "client_order_id" in message and "unique" in message:
        return Unknown(f"{complaint} So an earlier attempt reached it.")
    if response.status_code not in _NOT_PLACED:
        return Unknown(complaint)
    if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
        return Refused(Code.VENUE_UNAVAILABLE, f"{complaint} The account's rate limit is spent.")
    code, advice = next(
        (each for words, each in _CAUSES.items() if words in message), (Code.VENUE_REFUSED, "")
    )
    return Refused(code, f"{complaint} {advice}".strip())
