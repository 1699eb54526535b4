"""Approved terms as each exchange's order. What an exchange cannot hold to the terms is refused."""

from datetime import UTC, datetime
from decimal import ROUND_CEILING, Decimal
from typing import Any

import parlayx
from pydantic import BaseModel

from signoff_server.core.market import Market
from signoff_server.venues.parlayx.settings import MOST_EXPIRY_S, Exchange, ParlayXSettings
from signoff_server.venues.remote.buying import held_to_count
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, MICRO, plain
from signoff_shared.orders import Terms, on_side

Body = dict[str, Any]

# ParlayX's least expiry, and a minute for the two clocks to differ by. Signoff itself cancels on time.
_LEAST_EXPIRY_S: dict[Exchange, int] = {"polymarket": 240, "kalshi": 120, "prophetx": 120}


def as_sent(exchange: Exchange, terms: Terms, now_s: int) -> Terms:
    return held_to_count(terms, now_s) if exchange == "polymarket" else terms


def body_of(settings: ParlayXSettings, market: Market, terms: Terms, identity: str, now_s: int) -> Body:
    terms = as_sent(settings.exchange, terms, now_s)
    if settings.exchange == "kalshi":
        return _kalshi(market, terms, identity) | _policy(settings, terms, now_s)
    if (token := market.aliases.get(f"{terms.side}_token")) is None:
        raise _cannot("ParlayX lists only the YES of this market. Trade another outcome's market instead.")
    if settings.exchange == "limitless":
        return _limitless(market, terms, token)
    if settings.exchange == "prophetx":
        return _prophetx(market, terms, token) | _policy(settings, terms, now_s)
    return _polymarket(terms, token) | _policy(settings, terms, now_s)


def request_of(exchange: Exchange, body: Body) -> BaseModel:
    """The SDK's own model checks it."""
    model: type[BaseModel]
    if exchange == "polymarket":
        model = parlayx.PolymarketLimitOrder if body["type"] == "LIMIT" else parlayx.PolymarketMarketOrder
    elif exchange == "kalshi":
        model = parlayx.KalshiOrderRequest
    else:
        model = parlayx.ProphetXOrderRequest if exchange == "prophetx" else parlayx.LimitlessOrderRequest
    return model.model_validate(body)


def _cannot(cause: str) -> Refusal:
    return Refusal(Code.VENUE_REFUSED, cause)


def _cash_usd(terms: Terms) -> Decimal:
    """For an order sized in dollars: never more than was approved."""
    value_usd = (terms.count * terms.limit_price).quantize(MICRO, ROUND_CEILING)
    if value_usd < CENT:
        raise _cannot("The order is worth less than a cent.")
    return value_usd - value_usd % CENT


def _bound(terms: Terms) -> Body:
    return {"maxFillPrice" if terms.action == "buy" else "minFillPrice": plain(terms.limit_price)}


def _policy(settings: ParlayXSettings, terms: Terms, now_s: int) -> Body:
    if terms.tif != "gtc":
        immediate = "IOC" if settings.exchange == "kalshi" else "FAK"
        return {"timeInForce": {"type": "FOK" if terms.tif == "fok" else immediate}}
    lives_s = [settings.order_expiry_s, terms.good_till_s and terms.good_till_s - now_s]
    life_s = min((each for each in lives_s if each is not None), default=MOST_EXPIRY_S)
    if life_s > MOST_EXPIRY_S - 60:
        return {"timeInForce": {"type": "GTC"}}
    expires_at = datetime.fromtimestamp(now_s + max(life_s, _LEAST_EXPIRY_S[settings.exchange]), UTC)
    return {"timeInForce": {"type": "GTD", "expiresAt": expires_at.isoformat()}}


def _kalshi(market: Market, terms: Terms, identity: str) -> Body:
    if terms.reduce_only:  # elsewhere a sell needs the shares, so it can only reduce
        raise _cannot("ParlayX has no reduce-only for Kalshi, where a sell can open the other side. Drop it.")
    return {
        "ticker": market.ref,
        "side": "BID" if terms.is_long else "ASK",
        "count": plain(terms.count),
        "price": plain(on_side(terms.limit_price, terms.side)),
        "postOnly": terms.post_only,
        "selfTradePrevention": "TAKER_AT_CROSS",
        "clientOrderId": identity,
    }


def _polymarket(terms: Terms, token: str) -> Body:
    body = {"tokenId": token, "side": terms.action.upper()}
    if terms.tif == "gtc":
        sized = {"size": plain(terms.count), "price": plain(terms.limit_price), "postOnly": terms.post_only}
        return body | {"type": "LIMIT", **sized}
    return body | {"type": "MARKET", "amount": plain(terms.count), **_bound(terms)}


def _prophetx(market: Market, terms: Terms, strike: str) -> Body:
    if terms.action == "sell":
        raise _cannot("ProphetX has no sell. Buy the other side instead.")
    if terms.tif == "ioc":
        raise _cannot("ProphetX has no IOC. Send FOK or GTC.")
    if terms.limit_price not in {rung.low for rung in market.prices}:
        raise _cannot("That price is not on ProphetX's ladder, so another would be placed.")
    stake = {"price": f"{terms.limit_price:.6f}", "quantity": plain(_cash_usd(terms))}
    return {"strikeId": strike, **stake, "postOnly": terms.post_only}


def _limitless(market: Market, terms: Terms, token: str) -> Body:
    if terms.tif == "fok":
        raise _cannot("Limitless does not hold a FOK order to its price. Send IOC.")
    if terms.tif == "gtc":
        policy = {"type": "GTC", "price": plain(terms.limit_price), "postOnly": terms.post_only}
    else:
        policy = {
            "type": "FAK",
            **_bound(terms),
            **({"amountUnit": "shares"} if terms.action == "buy" else {}),
        }
    return {
        "marketSlug": market.aliases.get("slug"),
        "tokenId": token,
        "side": terms.action.upper(),
        "type": "LIMIT" if terms.tif == "gtc" else "MARKET",
        "amount": plain(terms.count),
        "timeInForce": policy,
        "stpPolicy": "CANCEL_TAKER",  # the default would cancel another agent's resting order
    }
