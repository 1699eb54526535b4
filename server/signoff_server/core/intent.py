"""What an agent asked for, and how that becomes exact terms with a price bound."""

from dataclasses import dataclass, fields
from decimal import Decimal

from signoff_server.core.market import Book, Market
from signoff_server.core.valuation import cost_usd, walk
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, ONE, ZERO, plain, quantity, usd, usd_price
from signoff_shared.orders import Action, Side, Terms, TimeInForce, can_rest

# How far past the last level that it needs a market order may reach, as a share of `Market.risk_price`.
MARKET_ORDER_SLACK = Decimal("0.02")


@dataclass(frozen=True)
class Intent:
    """Normalised by the toolset: two calls that mean the same order give equal intents."""

    instrument_id: int
    side: Side
    action: Action
    count: Decimal
    limit_price: Decimal | None  # None: a market order
    tif: TimeInForce | None = None  # None: the market's default. See `tif_in`
    max_cost_usd: Decimal | None = None  # market buys only; fees included
    reduce_only: bool = False
    post_only: bool = False
    stp_qualifier: str | None = None
    size_usd: Decimal | None = None  # in place of `count`, which is derived from it, rounding down
    slippage: Decimal | None = None  # a market order's bound, as a share of the best price
    closes_first: bool = False  # an event buy that is a sell of the other side, if the agent holds enough
    good_till_s: int | None = None
    replaces_order_id: int | None = None
    replaced_filled_count: Decimal | None = None  # of that order, if `count` was worked out from it
    rounds_price_down: bool = False  # a buy's limit goes to the nearest valid price at or below it
    label: str | None = None  # the agent's own name for this one order; it can use each once
    probability: Decimal | None = None  # the agent's own chance that `side` wins; no term of the order

    def fields(self) -> dict[str, str]:
        """As text, to store and compare. Defaults are left out, so a new field changes no stored one.

        So is "gtc", the default on most markets. Where that is another, a toolset names it in `tif`.
        """
        left_out = ("probability", "tif") if self.tif == "gtc" else ("probability",)
        return {
            field.name: plain(value) if isinstance(value, Decimal) else str(value)
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default and field.name not in left_out
        }

    def tif_in(self, market: Market) -> TimeInForce:
        """A market order never rests."""
        tif = self.tif or market.tifs[0]
        return "ioc" if self.limit_price is None and can_rest(tif) else tif

    def probability_of(self, side: Side) -> Decimal | None:
        """A buy may have become a sale of the other side."""
        return self.probability if self.probability is None or side == self.side else ONE - self.probability


def differences(before: list[dict[str, str]], after: list[dict[str, str]]) -> list[str]:
    """The names of the fields in which two lists of `Intent.fields` differ."""
    if len(before) != len(after):
        return ["number of orders"]
    pairs = zip(before, after, strict=True)
    return sorted({name for old, new in pairs for name in old | new if old.get(name) != new.get(name)})


def fix_terms(intent: Intent, market: Market, book: Book | None) -> Terms:
    _check_shape(intent, market)
    count, is_market_order, tif = intent.count, intent.limit_price is None, intent.tif_in(market)
    if intent.size_usd is None:
        check_count(count, market)
    if intent.limit_price is not None:
        limit_price = intent.limit_price
        if intent.rounds_price_down and intent.action == "buy":
            limit_price = market.valid_prices_around(limit_price, intent.side)[0] or limit_price
        check_price(limit_price, intent.side, market)
    elif intent.slippage is None and intent.size_usd is None and not market.is_rfq:
        count, limit_price = _bound_market_order(intent, market, book)
    else:
        limit_price = _slipped_price(intent, market, book)
    if intent.size_usd is not None:
        count = _count_for(intent, intent.size_usd, market, book, limit_price)
    check_fraction(count, tif, market)
    if can_rest(tif) and count < (least := market.min_resting_count or ZERO):
        cause = f"An order that rests here must be for at least {quantity(least)}."
        raise Refusal(Code.INVALID_COUNT, cause, min_count=plain(least))
    return Terms(
        instrument_id=intent.instrument_id,
        side=intent.side,
        action=intent.action,
        count=count,
        limit_price=limit_price,
        order_type="market" if is_market_order else "limit",
        tif=tif,
        reduce_only=intent.reduce_only,
        post_only=intent.post_only,
        stp_qualifier=intent.stp_qualifier,
        good_till_s=intent.good_till_s,
        replaces_order_id=intent.replaces_order_id,
    )


def as_closing(terms: Terms) -> Terms:
    """The same trade in the book: buying NO at 0.40 is selling YES at 0.60."""
    side = "no" if terms.side == "yes" else "yes"
    return terms.model_copy(update={"side": side, "action": "sell", "limit_price": ONE - terms.limit_price})


def no_fok_buy() -> Refusal:
    cause = "This venue does not hold a FOK buy to its count: a better price would buy more."
    return Refusal(Code.NOT_SUPPORTED, cause, hint="Send it as IOC (FAK), which may fill in part.")


def stale_rfq() -> Refusal:
    cause = "An RFQ order needs a price sample at most 30 s old and an index at most 10 s old."
    return Refusal(Code.NO_QUOTE, cause, hint="Try again when the market's pricing is fresh.")


def check_count(count: Decimal, market: Market) -> None:
    most = market.payoff.most_count
    if not market.min_count <= count <= most or count % market.count_step:
        below = min(count - count % market.count_step, most)
        around = (below, max(below + market.count_step, market.min_count))
        nearest = [quantity(each) for each in around if market.min_count <= each <= most]
        raise Refusal(
            Code.INVALID_COUNT,
            f"The count must be from {quantity(market.min_count)} to {quantity(most)}, "
            f"in steps of {quantity(market.count_step)}.",
            hint=f"The nearest valid: {' or '.join(nearest)}.",
            min_count=plain(market.min_count),
            count_step=plain(market.count_step),
        )


def check_fraction(count: Decimal, tif: TimeInForce, market: Market, hint: str | None = None) -> None:
    """An IOC always passes: where the venue has none, it goes as an order that rests and is canceled."""
    if count % 1 and market.fraction_tifs is not None and tif not in (*market.fraction_tifs, "ioc"):
        cause = f"This market takes no {tif} order for a fraction of a {market.unit}."
        others = " or ".join(dict.fromkeys((*market.fraction_tifs, "ioc")))
        hint = hint or f"Give a whole count, or a time in force of {others}."
        raise Refusal(Code.INVALID_COUNT, cause, hint=hint, count_step="1")


def check_price(price: Decimal, side: Side, market: Market) -> None:
    below, above = market.valid_prices_around(price, side)
    if price != below:
        nearest = " or ".join(usd_price(valid) for valid in (below, above) if valid is not None)
        raise Refusal(
            Code.INVALID_PRICE,
            f"This market does not take that price. The nearest valid: {nearest}.",
            nearest_below_usd=None if below is None else plain(below),
            nearest_above_usd=None if above is None else plain(above),
        )


def check_typed_price(price: Decimal, side: Side, market: Market) -> None:
    """An operator's. People say an event's price in cents, so "60" is told what it may have meant."""
    if side == "no" and not market.payoff.has_two_sides:
        return  # the side is the mistake, and `fix_terms` names it
    try:
        check_price(price, side, market)
    except Refusal as refusal:
        if market.payoff.has_two_sides and 1 <= price < 100:
            cents, meant = plain(price), usd_price(price / 100)
            refusal.hint = f"Prices are in dollars. For {cents} cents, write {meant} or {cents}c."
        elif unit := market.payoff.unit:
            refusal.hint = f"Prices are in dollars, for one {unit}."
        else:
            refusal.hint = "Prices are in dollars, of the side traded."
        raise


def _check_shape(intent: Intent, market: Market) -> None:
    if market.why_no_order:
        raise Refusal(Code.NOT_SUPPORTED, market.why_no_order, hint="Choose another market.")
    payoff, is_market_order, tif = market.payoff, intent.limit_price is None, intent.tif_in(market)
    is_cash_buy = intent.action == "buy" and not payoff.is_margined
    sides = "only the side yes. Sell it to go short." if payoff.is_margined else "no sides. Leave it out."
    mistakes = {
        f"{payoff.noun.capitalize()} has {sides}": not payoff.has_two_sides and intent.side == "no",
        "A post-only order must be a limit order that rests (gtc).": (intent.post_only and not can_rest(tif)),
        f"Buying {payoff.noun} never reduces a position. Drop reduce-only, or sell.": (
            is_cash_buy and intent.reduce_only
        ),
        "A spend cap applies only to a market buy, and not to a perpetual or a future.": (
            intent.max_cost_usd is not None and not (is_cash_buy and is_market_order)
        ),
        "Only an order that rests can be good till a time.": intent.good_till_s is not None
        and not can_rest(tif),
        "An RFQ market takes only market orders.": market.is_rfq and not is_market_order,
    }
    for cause, is_made in mistakes.items():
        if is_made:
            raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Change the order, and try again.")
    for each in (intent.tif, tif):
        if each and each not in market.tifs:
            cause = f"This market takes no {each} order."
            raise Refusal(
                Code.INVALID_ARGUMENT, cause, hint=f"Use one of: {', '.join(market.tifs)}.", fields=["tif"]
            )
    if intent.tif == "fok" and intent.action == "buy" and not market.takes_fok_buys:
        raise no_fok_buy()


def _best_price(intent: Intent, market: Market, book: Book | None) -> Decimal | None:
    if book and market.is_rfq:
        return book.mark()
    levels = market.facing(book, intent.side, intent.action) if book else []
    return levels[0].price if levels else None


def _slipped_price(intent: Intent, market: Market, book: Book | None) -> Decimal:
    """Rounded to a tick on the near side, so that it never gives away more than was allowed."""
    if (best := _best_price(intent, market, book)) is None:
        raise stale_rfq() if market.is_rfq else Refusal(Code.NO_QUOTE)
    slack = abs(best) * (MARKET_ORDER_SLACK if intent.slippage is None else intent.slippage)
    is_buy = intent.action == "buy"
    below, above = market.valid_prices_around(best + slack if is_buy else best - slack, intent.side)
    if (bound := below if is_buy else above) is None:
        raise Refusal(Code.NO_QUOTE, "No valid price lies within that slippage.")
    return bound


def _count_for(
    intent: Intent, size_usd: Decimal, market: Market, book: Book | None, limit: Decimal
) -> Decimal:
    """At the dearest price that it could fill at, so that it is not worth more than `size_usd`."""
    best = _best_price(intent, market, book) if intent.action == "sell" else None
    step_usd = market.count_step * market.contract_size * max(abs(limit), abs(best or ZERO))
    count = size_usd // step_usd * market.count_step if step_usd else ZERO
    is_just_short = count * limit < market.min_buy_usd <= size_usd and step_usd < CENT
    if intent.action == "buy" and is_just_short:  # else the very minimum, in dollars, could never be bought
        count += market.count_step
    if count < market.min_count:
        least = market.payoff.amount(market.min_count, intent.side) if market.payoff.unit else None
        least = least or quantity(market.min_count)
        cause = f"{usd(size_usd)} at {usd_price(limit)} is under the least size, {least}."
        raise Refusal(Code.INVALID_COUNT, cause, min_count=plain(market.min_count))
    check_count(count, market)
    return count


def _bound_market_order(intent: Intent, market: Market, book: Book | None) -> tuple[Decimal, Decimal]:
    """The count and the protective limit."""
    levels = walk(market.facing(book, intent.side, intent.action), intent.count) if book else []
    if not levels:
        raise Refusal(Code.NO_QUOTE)

    def padded(price: Decimal) -> Decimal:
        slack = MARKET_ORDER_SLACK * market.risk_price(price)
        if intent.action == "buy":
            valid = market.valid_prices_around(price + slack, intent.side)[0]
        else:
            valid = market.valid_prices_around(price - slack, intent.side)[1]
        return price if valid is None else valid

    if intent.max_cost_usd is None:
        return intent.count, padded(levels[-1].price)

    def affordable(price: Decimal) -> Decimal:
        step = market.count_step
        # A step of a share or a coin may be worth less than a fee is rounded by.
        lot = intent.count if market.payoff.is_outright else step
        step_cost_usd = cost_usd(market, lot, price) * step / lot
        return min(intent.count, (intent.max_cost_usd or ZERO) // step_cost_usd * step)

    # The cap must hold even if every contract fills at the limit. Stop at the level that buys the most.
    count, price, depth = ZERO, levels[0].price, ZERO
    for level in levels:
        depth += level.count
        if (within_reach := min(depth - depth % market.count_step, affordable(level.price))) > count:
            count, price = within_reach, level.price
    if count < (intent.count if intent.tif == "fok" else market.min_count):
        raise Refusal(
            Code.INVALID_ARGUMENT,
            f"A spend cap of {usd(intent.max_cost_usd)} buys only {quantity(count)} at today's prices, "
            f"which start at {usd_price(levels[0].price)}.",
            hint="Raise the spend cap, and check its units.",
        )
    return count, padded(price) if affordable(padded(price)) >= count else price
