"""Why the venue would not take an order. Nothing here changes anything."""

from decimal import Decimal

from signoff_server.core.market import Level, Market
from signoff_server.core.valuation import most_fee_usd
from signoff_server.venues.paper import wallets
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.book import Offer, levels, queue, sweep, total
from signoff_server.venues.paper.state import Listing
from signoff_server.venues.paper.world import World
from signoff_server.venues.protocol import Refused
from signoff_shared.codes import Code
from signoff_shared.money import ZERO, quantity, usd, usd_price
from signoff_shared.orders import Terms, can_rest, on_side

MOST_CONTRACTS = 1_000_000


def would_take(world: World, listing: Listing, terms: Terms) -> list[Offer]:
    if world.is_shut(listing):
        return []
    offers = queue(world, listing, is_bid=not terms.is_long)
    return sweep(offers, terms.count, on_side(terms.limit_price, terms.side), is_long=terms.is_long)


def refusal(world: World, market_ref: str, terms: Terms) -> Refused | None:
    listing = world.state.listings.get(market_ref)
    if listing is None or listing.ended_at_ns is not None:
        return Refused(Code.MARKET_CLOSED, "The market is not trading.")
    market, mark = world.market(listing), world.mark(listing)
    if refused := _malformed(listing, market, terms) or _out_of_band(market, terms, mark):
        return refused
    if world.is_shut(listing) and not can_rest(terms.tif):
        return Refused(Code.MARKET_CLOSED, "The market is shut, and takes only orders that can wait for it.")
    parts = would_take(world, listing, terms)
    return (
        uncovered(world, market, terms)
        or _unaffordable(world, market, terms, mark, parts)
        or (None if market.is_rfq else unmatchable_with(terms, parts))
    )


def _malformed(listing: Listing, market: Market, terms: Terms) -> Refused | None:
    if terms.side == "no" and market.kind == "spot":
        return Refused(Code.VENUE_REFUSED, "A stock or a coin has no other side to buy.")
    if terms.side == "no" and not market.payoff.has_two_sides:
        return Refused(
            Code.VENUE_REFUSED, "A perpetual or future has only the side yes. Sell it to go short."
        )
    if listing.series.is_rfq and (terms.tif == "gtc" or terms.post_only):
        return Refused(Code.VENUE_REFUSED, "An RFQ market has no book for an order to rest in.")
    if invalid := invalid_count(listing, terms.count) or invalid_price(listing, terms.limit_price):
        return invalid
    tifs = (*market.fraction_tifs, "ioc") if terms.count % 1 and market.fraction_tifs else market.tifs
    if terms.tif not in tifs:
        return Refused(Code.VENUE_REFUSED, f"This order's time in force must be {' or '.join(tifs)}.")
    if terms.action == "buy" and market.min_buy_usd and terms.count * terms.limit_price < market.min_buy_usd:
        return Refused(Code.INVALID_COUNT, f"A buy must be for at least {usd(market.min_buy_usd)}.")
    return None


def invalid_count(listing: Listing, count: Decimal) -> Refused | None:
    step = listing.series.count_step
    if not step <= count <= MOST_CONTRACTS or count % step:
        return Refused(
            Code.INVALID_COUNT, f"Counts run up to {MOST_CONTRACTS:,}, in steps of {quantity(step)}."
        )
    return None


def invalid_price(listing: Listing, price: Decimal) -> Refused | None:
    prices = listing.series.prices
    if not prices.low <= price <= prices.high or price % prices.tick:
        return Refused(
            Code.INVALID_PRICE,
            f"Prices run from {usd_price(prices.low)} to {usd_price(prices.high)}, "
            f"in steps of {usd_price(prices.tick)}.",
        )
    return None


def _out_of_band(market: Market, terms: Terms, mark: Decimal) -> Refused | None:
    if market.margin is None or market.margin.band_rate is None:
        return None
    width = market.margin.band_rate * market.risk_price(mark)
    if abs(terms.limit_price - mark) <= width:
        return None
    _, lowest = market.valid_prices_around(mark - width, "yes")
    highest, _ = market.valid_prices_around(mark + width, "yes")
    return Refused(
        Code.PRICE_OUT_OF_BAND,
        f"With the mark at {usd_price(mark)}, the venue takes prices "
        f"from {usd_price(lowest)} to {usd_price(highest)}.",
    )


def _must_close(market: Market, terms: Terms) -> bool:
    return terms.reduce_only or market.payoff.is_closing(terms)


def uncovered(world: Blotter, market: Market, terms: Terms) -> Refused | None:
    if not _must_close(market, terms):
        return None
    held = world.closable(market.ref, terms)
    promised = _resting_alike(world, market, terms, closing_only=True)
    if terms.count <= held - promised:
        return None
    return Refused(
        Code.INSUFFICIENT_POSITION,
        f"The order would close {quantity(terms.count)}. The account holds {quantity(held)} that it could "
        f"close, of which resting orders already close {quantity(promised)}.",
    )


def _resting_alike(world: Blotter, market: Market, terms: Terms, *, closing_only: bool) -> Decimal:
    count = ZERO
    for order in world.orders_in(market.ref):
        is_alike = (order.terms.side, order.terms.action) == (terms.side, terms.action)
        if is_alike and (not closing_only or _must_close(market, order.terms)):
            count += order.left
    return count


def _unaffordable(
    world: World, market: Market, terms: Terms, mark: Decimal, parts: list[Offer]
) -> Refused | None:
    if _must_close(market, terms):
        return None
    if market.payoff.is_margined:
        return _short_of_margin(world, market, terms, mark, parts)
    return short_of_cash(world, market, terms)


def short_of_cash(world: Blotter, market: Market, terms: Terms) -> Refused | None:
    available_usd = world.spot_balance().available_usd
    needed_usd = terms.count * terms.limit_price
    if not market.fees.is_taken_from_buys:
        needed_usd += most_fee_usd(market, terms.count, terms.limit_price, "buy")
    if needed_usd <= available_usd:
        return None
    return Refused(
        Code.INSUFFICIENT_BALANCE,
        f"The order needs {usd(needed_usd)} with its fee, and {usd(available_usd)} is available.",
    )


def _short_of_margin(
    world: World, market: Market, terms: Terms, mark: Decimal, parts: list[Offer]
) -> Refused | None:
    ahead = _resting_alike(world, market, terms, closing_only=False)
    if ahead + terms.count <= world.closable(market.ref, terms):
        return None  # an account that is short of margin may still get out
    fills = [(level.count, level.price) for level in levels(parts)]
    fee_usd = sum(market.fee_usd(count, price, is_maker=False) for count, price in fills)
    fills.append((terms.count - total(parts), terms.limit_price))
    above_mark_usd = sum(count * market.contract_size * (price - mark) for count, price in fills)
    loss_usd = max(ZERO, above_mark_usd if terms.is_long else -above_mark_usd)
    now = wallets.margin_state(world)
    needed_usd = wallets.initial_usd(world, (market.ref, terms)) - now.initial_usd + loss_usd + fee_usd
    if needed_usd <= now.free_usd:
        return None
    return Refused(
        Code.INSUFFICIENT_MARGIN,
        f"The order needs {usd(needed_usd)} of collateral with its costs, and {usd(now.free_usd)} is free.",
    )


def unmatchable_with(terms: Terms, parts: list[Offer]) -> Refused | None:
    fills = [Level(on_side(part.price, terms.side), part.count) for part in parts]
    own = (part for part in parts if part.order and part.order.terms.stp_qualifier == terms.stp_qualifier)
    return unmatchable(terms, fills, [on_side(part.price, terms.side) for part in own])


def unmatchable(terms: Terms, fills: list[Level], own_prices: list[Decimal]) -> Refused | None:
    """`own_prices` are those of the account's resting orders that it would meet. All are of its side."""
    if terms.post_only and fills:
        reason = f"It would have traded at once, at {usd_price(fills[0].price)}."
        return Refused(Code.POST_ONLY_WOULD_CROSS, reason)
    if own_prices:
        reason = f"It would have met this account's own resting order at {usd_price(own_prices[0])}."
        return Refused(Code.SELF_TRADE, reason)
    if terms.tif == "fok" and (count := sum((fill.count for fill in fills), ZERO)) < terms.count:
        reason = f"Only {quantity(count)} of {quantity(terms.count)} could fill within the limit."
        return Refused(Code.FOK_NOT_FILLABLE, reason)
    return None
