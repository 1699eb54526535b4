"""What an operator should notice before saying yes. An ordinary order has no warning."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.exposure import is_closing
from signoff_server.core.limits import QUOTE_STALE_NS, Candidate
from signoff_server.core.market import WIDE_SPREAD
from signoff_server.core.valuation import execution, notional_usd, through
from signoff_shared.api.ticket import Figures
from signoff_shared.api.views import OrderWarning
from signoff_shared.clock import HOUR_NS, MINUTE_NS, span
from signoff_shared.money import ONE, quantity, usd, usd_price
from signoff_shared.orders import Action, Side, State, is_long

# Distances in price are shares of `Market.risk_price`: of $1 on an event, else of the mark.
MOVED = Decimal("0.03")
FAR_THROUGH = Decimal("0.05")
FAR_FROM = Decimal("0.25")
SLIPPAGE = Decimal("0.03")
SHOWN_PRICE_TOLERANCE = Decimal("0.01")
SHOWN_AMOUNT_TOLERANCE = Decimal("1.01")
UNUSUAL_TIMES = 5
REPEAT_SHARE = Decimal("0.75")  # of a rejected order's count: less than this heeded the rejection
TWIN_WINDOW_NS = 15 * MINUTE_NS
REPEAT_WINDOW_NS = HOUR_NS
CLOSING_SOON_NS = 30 * MINUTE_NS

Found = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Peer:
    """Another request on the same instrument: reserving, resting, or lately accepted or rejected."""

    request_id: int
    agent: str
    side: Side
    action: Action
    count: Decimal
    limit_price: Decimal
    state: State
    changed_at_ns: int


@dataclass(frozen=True)
class Setting:
    """What a leg is compared with."""

    now_ns: int
    agent: str
    peers: list[Peer]
    usual_notional_usd: Decimal | None
    mark_when_asked: Decimal | None = None


def find_warnings(legs: list[tuple[Candidate, Setting]], unchecked: list[str]) -> list[OrderWarning]:
    """One of each name, however many legs have it. The grave ones come first."""
    found: dict[str, OrderWarning] = {}
    for candidate, setting in legs:
        for warning in _price(candidate, setting.agent, setting.now_ns):
            if warning.name not in found or warning.is_grave > found[warning.name].is_grave:
                found[warning.name] = warning
        for look in (_move, _depth, _repeats, _holders, _circumstances):
            for name, text in look(candidate, setting):
                found.setdefault(name, OrderWarning(name=name, text=text))
    if unchecked:
        text = f"No data to check the {', '.join(sorted(set(unchecked)))}"
        found["limit_unchecked"] = OrderWarning(name="limit_unchecked", text=text)
    return sorted(found.values(), key=lambda warning: not warning.is_grave)


def grave_warnings(agent: str, candidates: list[Candidate], now_ns: int) -> list[OrderWarning]:
    """Those that park even an automatic order. They need no history."""
    found = (warning for candidate in candidates for warning in _price(candidate, agent, now_ns))
    return list({warning.name: warning for warning in found if warning.is_grave}.values())


def _price(candidate: Candidate, agent: str, now_ns: int) -> Iterator[OrderWarning]:
    terms, book, mark, pricing = candidate.terms, candidate.book, candidate.mark, candidate.pricing
    is_entry = candidate.exposure.exit_count(agent, terms) < terms.count
    if text := _certain_loss(candidate):
        yield OrderWarning(name="certain_loss", text=text, is_grave=True)
    facing = book.facing(terms.side, terms.action) if book else []
    would_trade = bool(facing) and through(terms, facing[0].price) >= 0
    if not candidate.is_quoted:
        text = "There is no quote, so the price cannot be checked"
        yield OrderWarning(name="no_quote", text=text, is_grave=is_entry)
    elif mark is None and would_trade and _may_be_far_through(candidate):
        text = "The book is too wide to give a price, so the limit cannot be checked"
        yield OrderWarning(name="no_quote", text=text, is_grave=is_entry)
    elif pricing and (age_ns := now_ns - pricing.quoted_at_ns) > QUOTE_STALE_NS:
        yield OrderWarning(name="stale_quote", text=f"The quote is {span(age_ns)} old", is_grave=is_entry)
    if (best := facing[0].price if facing else mark) is None:
        return
    mark = best if mark is None else mark
    scale, limit = candidate.market.risk_price(mark), usd_price(terms.limit_price)
    # In a wide book the best price is itself far from the mark, so that distance is allowed more.
    for price, share in ((best, FAR_THROUGH), (mark, FAR_FROM)):
        if through(terms, price) > share * scale:
            text = f"Limit is {usd_price(through(terms, price))} through the market at {usd_price(price)}"
            yield OrderWarning(name="far_through_market", text=text, is_grave=True)
            return
    if candidate.mark is not None and through(terms, mark) < 0:
        low, high = sorted((terms.limit_price, mark))
        times = high / low if low > 0 else ONE
        has_wrong_units = times > 75 or 8 < times < 14  # a slipped decimal point, give or take the tick
        # 62 pips meant as 62 cents must show on a cheap contract too, where the distance is small.
        if times > 8 or -through(terms, mark) > FAR_FROM * scale:
            text = f"Limit {limit} is far from the market at {usd_price(mark)}: wrong units?"
            yield OrderWarning(name="far_from_market", text=text, is_grave=has_wrong_units)


def _may_be_far_through(candidate: Candidate) -> bool:
    """With no mark, the price lies between the bid and the ask. This takes the worse end."""
    if candidate.pricing is None:
        return True
    terms, prices = candidate.terms, candidate.pricing.bounds.on_side(candidate.terms.side)
    worst = prices.low if terms.action == "buy" else prices.high
    return not worst.is_finite() or through(terms, worst) > FAR_FROM * candidate.market.risk_price(worst)


def _certain_loss(candidate: Candidate) -> str | None:
    """Where the fee takes all that the order could ever bring in."""
    terms, market = candidate.terms, candidate.market
    fills = execution(market, terms, candidate.book).fills if candidate.book else []
    price = fills[0].price if fills else terms.limit_price
    most_usd = market.payoff.best_gain_usd(terms.action, terms.count, price)
    fee_usd = market.fee_usd(terms.count, price, is_maker=not fills)
    if most_usd is None or fee_usd < most_usd:
        return None
    return f"A certain loss: it can bring in {usd(most_usd)} at most, and the fee is {usd(fee_usd)}"


def _move(candidate: Candidate, setting: Setting) -> Found:
    mark, asked = candidate.mark, setting.mark_when_asked
    if (
        mark is not None
        and asked is not None
        and abs(mark - asked) > MOVED * candidate.market.risk_price(mark)
    ):
        way = "rose" if mark > asked else "fell"
        yield (
            "market_moved",
            f"Price {way} from {usd_price(asked)} to {usd_price(mark)} since the agent asked",
        )


def _depth(candidate: Candidate, setting: Setting) -> Found:
    terms, book, market = candidate.terms, candidate.book, candidate.market
    if book is None or not (book.bids or book.asks) or market.is_rfq:
        return
    scale = market.risk_price(candidate.mark)
    fills = execution(market, terms, book).fills
    on_offer = sum(level.count for level in book.facing(terms.side, terms.action))
    if on_offer < terms.count:
        yield "thin_book", f"Thin book: only {quantity(on_offer)} on the other side"
    elif fills and (reach := abs(fills[-1].price - fills[0].price)) > SLIPPAGE * scale:
        yield "thin_book", f"Thin book: filling it moves the price by {usd_price(reach)}"
    elif (
        book.bids and book.asks and (spread := book.asks[0].price - book.bids[0].price) > WIDE_SPREAD * scale
    ):
        yield "thin_book", f"Thin book: the spread is {usd_price(spread)}"


def _repeats(candidate: Candidate, setting: Setting) -> Found:
    terms = candidate.terms
    for peer in setting.peers:
        if (peer.side, peer.action) != (terms.side, terms.action):
            continue
        if peer.state is not State.REJECTED:
            if (peer.count, peer.limit_price) == (terms.count, terms.limit_price):
                fate = "was placed" if peer.state is State.ACCEPTED else f"is {peer.state}"
                yield "twin", f"Same terms as #{peer.request_id}, which {fate}"
        elif peer.agent == setting.agent and terms.count >= REPEAT_SHARE * peer.count:
            ago = span(setting.now_ns - peer.changed_at_ns)
            yield "repeat_of_rejected", f"Repeats #{peer.request_id}, rejected {ago} ago"


def _holders(candidate: Candidate, setting: Setting) -> Found:
    terms, exposure = candidate.terms, candidate.exposure
    exit_count = exposure.exit_count(setting.agent, terms)
    if is_closing(candidate.market, terms) and exit_count < terms.count:
        text = f"Closes {quantity(terms.count - exit_count)} contracts that this agent did not buy"
        yield "selling_others_contracts", text
    if exit_count < terms.count:
        for (agent, side), count in exposure.holdings.items():
            if (
                agent not in (None, setting.agent)
                and is_long(side, "buy" if count > 0 else "sell") != terms.is_long
            ):
                yield "against_other_agent", f"Trades against {agent}'s position"
    for other in exposure.commitments:
        if other.agent in (None, setting.agent) or is_long(other.side, other.action) == terms.is_long:
            continue
        price = other.limit_price if other.side == terms.side else ONE - other.limit_price
        both_open = exit_count < terms.count and not is_closing(candidate.market, other)
        if other.open_count and (both_open or through(terms, price) >= 0):
            yield "against_other_agent", f"Trades against {other.agent}'s order"


def _circumstances(candidate: Candidate, setting: Setting) -> Found:
    terms, market, usual_usd = candidate.terms, candidate.market, setting.usual_notional_usd
    size_usd = notional_usd(market, terms, candidate.fresh_mark(setting.now_ns))
    is_exit = candidate.exposure.exit_count(setting.agent, terms) == terms.count
    if usual_usd and not is_exit and size_usd > UNUSUAL_TIMES * usual_usd:
        yield "unusual_size", f"{size_usd // usual_usd} times this agent's usual {usd(usual_usd)}"
    if market.closes_at_ns is not None and 0 < market.closes_at_ns - setting.now_ns < CLOSING_SOON_NS:
        yield "closing_soon", f"The market closes in {span(market.closes_at_ns - setting.now_ns)}"


def worse_than_shown(candidate: Candidate, shown: Figures, now: Figures) -> list[str]:
    """What has changed for the worse, beyond the tolerances, since the operator looked."""
    changes = [
        f"the {name} rose from {usd(old)} to {usd(new)}"
        for name, old, new in (
            ("notional", shown.notional_usd, now.notional_usd),
            ("possible loss", shown.loss_usd, now.loss_usd),
        )
        if new > old * SHOWN_AMOUNT_TOLERANCE
    ]
    tolerance = SHOWN_PRICE_TOLERANCE * candidate.market.risk_price(now.mark)
    sign = 1 if candidate.terms.action == "buy" else -1
    was, fills_at = shown.fill_price, now.fill_price
    if was is not None and fills_at is not None and sign * (fills_at - was) > tolerance:
        changes.append(f"the fill price went from {usd_price(was)} to {usd_price(fills_at)}")
    # A buyer is worse off when the mark falls, even though the fill is then cheaper: there may be news.
    if now.mark is not None and (shown.mark is None or sign * (shown.mark - now.mark) > tolerance):
        changes.append(f"the market went from {usd_price(shown.mark)} to {usd_price(now.mark)}")
    return changes
