"""What an order is worth, what would fill, and what it can cost."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal

from signoff_server.core.market import Book, Level, Market
from signoff_server.core.records import MarginState
from signoff_shared.money import CENT, MICRO, ZERO
from signoff_shared.orders import Action, Terms, can_rest

# Where an order has no worst case, its loss is stated for a move of this share of `Market.risk_price`.
ADVERSE_MOVE = Decimal("0.2")
_EVEN_ODDS = Decimal("0.5")


def notional_usd(market: Market, terms: Terms, mark: Decimal | None) -> Decimal:
    """What the caps count. Fees are left out. `mark` is of the order's side."""
    return market.payoff.notional_usd(terms, mark).quantize(MICRO, ROUND_CEILING)


def through(terms: Terms, price: Decimal) -> Decimal:
    """How far the limit gives way beyond `price`. Negative: it stops short of it."""
    return terms.limit_price - price if terms.action == "buy" else price - terms.limit_price


def walk(levels: list[Level], count: Decimal) -> list[Level]:
    """The first `count` contracts of these levels."""
    taken = []
    for level in levels:
        if count <= 0:
            break
        taken.append(Level(level.price, min(level.count, count)))
        count -= level.count
    return taken


@dataclass(frozen=True)
class Execution:
    """What an order would do to a book as it stands."""

    fills: list[Level]
    resting_count: Decimal
    canceled_count: Decimal
    value_usd: Decimal  # of the fills; negative at a negative price
    taker_fee_usd: Decimal
    maker_fee_usd: Decimal  # if the resting part fills later
    average_price: Decimal | None  # of the fills

    @property
    def filled_count(self) -> Decimal:
        return sum((fill.count for fill in self.fills), ZERO)


def execution(market: Market, terms: Terms, book: Book) -> Execution:
    facing = market.facing(book, terms.side, terms.action)
    within_limit = [level for level in facing if through(terms, level.price) >= 0]
    fills = walk(within_limit, terms.count)
    left = terms.count - sum(fill.count for fill in fills)
    is_refused = (terms.post_only and bool(fills)) or (terms.tif == "fok" and left > 0)
    if is_refused:
        fills, left = [], terms.count
    resting_count = left if can_rest(terms.tif) and not is_refused else ZERO
    paid = sum((fill.price * fill.count for fill in fills), ZERO)
    return Execution(
        fills=fills,
        resting_count=resting_count,
        canceled_count=left - resting_count,
        value_usd=paid * market.contract_size,
        taker_fee_usd=sum((market.fee_usd(fill.count, fill.price, is_maker=False) for fill in fills), ZERO),
        maker_fee_usd=market.fee_usd(resting_count, terms.limit_price, is_maker=True),
        average_price=market.payoff.round_price(paid / (terms.count - left)) if fills else None,
    )


def most_fee_usd(market: Market, count: Decimal, limit_price: Decimal, action: Action) -> Decimal:
    """The fee if it all fills at the limit as a taker, or nearer even odds where that costs more."""
    prices = [limit_price]
    if market.fees.model == "variance":
        prices.append(min(limit_price, _EVEN_ODDS) if action == "buy" else max(limit_price, _EVEN_ODDS))
    fees = [market.fee_usd(count, price, is_maker=is_maker) for price in prices for is_maker in (True, False)]
    return max(ZERO, *fees)


def cost_usd(market: Market, count: Decimal, price: Decimal) -> Decimal:
    """The most cash that a buy at this price takes, where it is paid for in full."""
    fee_usd = ZERO if market.fees.is_taken_from_buys else most_fee_usd(market, count, price, "buy")
    return market.payoff.value_usd(count, price) + fee_usd


@dataclass(frozen=True)
class Stakes:
    fee_usd: Decimal  # at the limit
    loss_usd: Decimal  # with the fee: the worst case or, where there is none, on `adverse_move`
    win_usd: Decimal | None  # after the fee; None: there is no best case
    adverse_move: Decimal | None


def stakes(market: Market, terms: Terms, mark: Decimal | None) -> Stakes:
    """If it all fills at the limit. An event sell is measured against keeping the contracts.

    A better price may have a higher fee, but never by as much as it saves, so the limit is the worst case.
    """
    roles = (True,) if terms.post_only else (True, False)
    fee_usd = max(ZERO, *(market.fee_usd(terms.count, terms.limit_price, is_maker=role) for role in roles))
    payoff, trade = market.payoff, (terms.action, terms.count, terms.limit_price)
    loss_usd, gain_usd, move = payoff.worst_loss_usd(*trade), payoff.best_gain_usd(*trade), None
    if loss_usd is None:
        move = ADVERSE_MOVE * payoff.risk_price(terms.limit_price, mark)
        move = move.quantize(_shown_to(market), ROUND_CEILING)
        loss_usd = payoff.value_usd(terms.count, move)
    if not (terms.action == "buy" and market.fees.is_taken_from_buys):  # else it is in the cost already
        loss_usd += fee_usd
    return Stakes(fee_usd, loss_usd, None if gain_usd is None else gain_usd - fee_usd, move)


def break_even(market: Market, terms: Terms) -> Decimal:
    """On an event, the chance of the side traded at which a fill at the limit is a fair bet after its fee.

    Otherwise, the price at which it could be closed for nothing, after a like fee.
    """
    if market.payoff.is_outright and terms.action == "buy":
        kept_count = market.received_count(terms.count, is_maker=terms.post_only) or terms.count
        paid_usd = cost_usd(market, terms.count, terms.limit_price)
        return market.payoff.round_price(paid_usd / kept_count / (1 - market.fees.taker_rate))
    fee = stakes(market, terms, None).fee_usd / (terms.count * market.contract_size)
    fees = fee * (2 if market.payoff.is_margined else 1)
    price = terms.limit_price + (fees if terms.action == "buy" else -fees)
    return price.quantize(_shown_to(market)) if market.payoff.is_margined else price


@dataclass(frozen=True)
class MarginPreview:
    """The margin account if the whole order fills and the mark stays where it is."""

    initial_change_usd: Decimal
    initial_after_usd: Decimal
    free_after_usd: Decimal
    equity_after_usd: Decimal
    position_after: Decimal
    liquidation_price: Decimal | None  # None: no price would liquidate it


def initial_margin_usd(market: Market, count: Decimal, *prices: Decimal | None) -> Decimal:
    rate = market.margin.initial_rate if market.margin else ZERO
    exact = abs(count) * market.contract_size * market.risk_price(*prices) * rate
    return exact.quantize(MICRO, ROUND_CEILING)


def largest_position(count: Decimal, resting: dict[Action, Decimal]) -> Decimal:
    """What margin is held for: the position if every resting buy fills, or if every sell does."""
    return max(abs(count + resting.get("buy", ZERO)), abs(count - resting.get("sell", ZERO)))


def margin_preview(market: Market, terms: Terms, book: Book, account: MarginState) -> MarginPreview | None:
    mark = book.mark()
    if market.margin is None or mark is None:
        return None
    held = next((position for position in account.positions if position.market_ref == market.ref), None)
    before = held.count if held else ZERO
    sign = 1 if terms.action == "buy" else -1
    after = before + sign * terms.count

    now = execution(market, terms, book)
    later_count = terms.count - now.filled_count
    value_usd = now.value_usd + later_count * market.contract_size * terms.limit_price
    fee_usd = now.taker_fee_usd + market.fee_usd(later_count, terms.limit_price, is_maker=True)
    # Paying more than the mark is a loss at once. Paying less is no gain: it fills when the mark gets there.
    gain_usd = sign * (terms.count * market.contract_size * mark - value_usd)
    equity_change_usd = min(gain_usd, ZERO) - fee_usd
    resting = account.resting.get(market.ref, {})
    initial_before_usd, initial_after_usd = (
        initial_margin_usd(market, largest_position(count, resting), mark) for count in (before, after)
    )
    initial_change_usd = initial_after_usd - initial_before_usd

    others_maintenance_usd = account.maintenance_usd - (held.maintenance_usd if held else ZERO)
    cushion_usd = account.equity_usd + gain_usd - fee_usd - others_maintenance_usd
    return MarginPreview(
        initial_change_usd=initial_change_usd,
        initial_after_usd=account.initial_usd + initial_change_usd,
        free_after_usd=account.free_usd + equity_change_usd - initial_change_usd,
        equity_after_usd=account.equity_usd + equity_change_usd,
        position_after=after,
        liquidation_price=liquidation_price(market, after, mark, cushion_usd),
    )


def liquidation_price(market: Market, count: Decimal, mark: Decimal, cushion_usd: Decimal) -> Decimal | None:
    """Where equity meets maintenance margin, other positions standing still.

    It solves cushion + units × (price − mark) = |units| × rate × max(|price|, floor). The right side has
    three straight pieces, and the answer is the root that lies on its own piece.
    """
    if market.margin is None or count == 0:
        return None
    units, floor = count * market.contract_size, market.margin.risk_floor
    slope = abs(units) * market.margin.maintenance_rate
    offset_usd = units * mark - cushion_usd
    between = (offset_usd + slope * floor) / units
    price = between
    if abs(between) > floor:
        price = offset_usd / (units - slope if between > 0 else units + slope)
    is_out_of_reach = price < market.prices[0].low if count > 0 else price > market.prices[-1].high
    return None if is_out_of_reach else price.quantize(_shown_to(market))


def _shown_to(market: Market) -> Decimal:
    """Cents, or the decimals of a market whose prices are finer."""
    return min(CENT, *(band.tick.normalize() for band in market.prices))
