"""Approved terms become one signed order. It never gives more, or takes a worse price, than they allow."""

from typing import Any

from pydantic import BaseModel

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.rows import ClobMarket
from signoff_server.venues.polymarket.settings import LEAST_EXPIRY_S
from signoff_server.venues.polymarket.signing import Offer, Signer, exchange_for
from signoff_server.venues.remote.buying import held_to_count
from signoff_shared.clock import MILLISECOND_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO, ONE, usd
from signoff_shared.orders import Terms

_DIES_EARLY_S = 60  # the venue ends an order this long before its `expiration`


class Draft(BaseModel):
    """What `Prepared.payload` holds."""

    body: dict[str, Any]  # of POST /order, without `owner`, which is the API key
    order: VenueOrder  # as it will stand once it is accepted
    cancels_rest: bool = False  # it stands in for an IOC


def check_terms(market: Market, terms: Terms) -> None:
    if market.state != "trading":
        raise Refusal(Code.MARKET_CLOSED, f"The market is {market.state}.")
    if terms.stp_qualifier:
        hint = "Leave out stp_qualifier."
        raise Refusal(Code.NOT_SUPPORTED, "Polymarket has no self-trade qualifier.", hint=hint)
    check_price(terms.limit_price, terms.side, market)
    check_count(terms.count, market)
    if held_to_count(terms, now_s=0) != terms and (cash_usd := terms.count * terms.limit_price) < ONE:
        cause = f"Polymarket takes no buy under $1 that fills at once, and this one is {usd(cash_usd)}."
        raise Refusal(Code.INVALID_COUNT, cause, hint="Buy more, or place an order that rests.")


def draft_order(
    listing: Listing,
    rules: ClobMarket,
    terms: Terms,
    signer: Signer,
    *,
    unique_id: str,
    now_ns: int,
    expiry_s: int | None,
) -> Draft:
    market, token = listing.under(rules).market(), listing.tokens[terms.side]
    check_terms(market, terms)
    _check_token(listing, rules, terms)
    asked_tif, terms = terms.tif, held_to_count(terms, now_ns // SECOND_NS)
    shares, cash_usd = terms.count, terms.count * terms.limit_price
    gives, wants = (cash_usd, shares) if terms.action == "buy" else (shares, cash_usd)
    offer = Offer(
        token=token,
        is_buy=terms.action == "buy",
        gives=int(gives / MICRO),
        wants=int(wants / MICRO),
        salt=int(unique_id, 16) % 2**53,  # it travels as a JSON number
        at_ms=now_ns // MILLISECOND_NS,
    )
    order_hash, signed = signer.sign_order(offer, exchange_for(token, is_neg_risk=rules.is_neg_risk))
    expiration_s = _expiration_s(terms, now_ns // SECOND_NS, expiry_s)
    body = {
        "order": signed | {"expiration": str(expiration_s)},
        "orderType": {"ioc": "FAK", "fok": "FOK", "gtc": "GTD" if expiration_s else "GTC"}[terms.tif],
        "deferExec": False,
    }
    order = VenueOrder.placed(terms, order_hash, order_hash, market.ref, now_ns)
    body |= {"postOnly": True} if terms.post_only else {}
    return Draft(body=body, order=order, cancels_rest=terms.tif != asked_tif)


def _check_token(listing: Listing, rules: ClobMarket, terms: Terms) -> None:
    """Gamma said which token is which. If the CLOB has them swapped, the bet would be reversed."""
    labels = {token.id: (token.label or "").lower() for token in rules.tokens}
    label = labels.get(listing.tokens[terms.side])
    ours, theirs = (
        listing.labels[side].lower() for side in (terms.side, "no" if terms.side == "yes" else "yes")
    )
    if label is None or ours != label == theirs:
        raise Refusal(Code.VENUE_UNAVAILABLE, "Polymarket's own lists disagree on this market's outcomes.")


def _expiration_s(terms: Terms, now_s: int, expiry_s: int | None) -> int:
    """The venue takes none that is near. Signoff itself cancels an order that is good till sooner."""
    ends_s = [end_s for end_s in (terms.good_till_s, expiry_s and now_s + expiry_s) if end_s]
    if terms.tif != "gtc" or not ends_s:
        return 0
    return max(min(ends_s), now_s + LEAST_EXPIRY_S) + _DIES_EARLY_S
