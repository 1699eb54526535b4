"""What an operator should notice before saying yes. An ordinary order has no warning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import dropwhile

from signoff_server.core.candidate import Candidate
from signoff_server.core.event_warnings import event_pile, every_outcome
from signoff_server.core.events import Stake, stake_of
from signoff_server.core.exposure import Commitment, Exposure, is_closing
from signoff_server.core.history_warnings import PastTrade, bad_habit
from signoff_server.core.hours import shut_warning
from signoff_server.core.price_warnings import as_dollars, market_moved, no_upside, price_warnings, thin_book
from signoff_server.core.valuation import notional_usd, through
from signoff_shared.api.ticket import MARKET_SHUT, Figures
from signoff_shared.api.views import OrderWarning
from signoff_shared.clock import HOUR_NS, MINUTE_NS, span
from signoff_shared.money import ONE, ZERO, quantity, usd, usd_price
from signoff_shared.orders import Action, Side, State, is_long
from signoff_shared.text import trader_name

# The gravest first. Any that is grave goes before any that is not.
NAMES = (
    MARKET_SHUT,
    *("certain_loss", "far_through_market", "far_from_market", "no_quote", "stale_quote", "every_outcome"),
    *("twin", "unusual_size", "event_pile", "repeat_of_rejected", "selling_others_contracts"),
    *("covers_short", "crosses_own_order", "market_moved", "thin_book", "no_upside"),
    *("churn", "rebuy_after_loss", "averaging_down", "repeated_entries"),
    *("against_other_agent", "closing_soon", "limit_unchecked"),
)

SHOWN_PRICE_TOLERANCE = Decimal("0.01")  # of `Market.risk_price`
SHOWN_AMOUNT_TOLERANCE = Decimal("1.01")
UNUSUAL_TIMES = 5
REPEAT_SHARE = Decimal("0.75")  # of a rejected order's count: less than this heeded the rejection
TWIN_WINDOW_NS = 15 * MINUTE_NS
REPEAT_WINDOW_NS = HOUR_NS
CLOSING_SOON_NS = 30 * MINUTE_NS

Found = Iterator[tuple[str, str | None]]  # names, each with its text if it applies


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
    order_id: int | None = None
    has_ended: bool | None = None  # its order no longer rests. None, as are its neighbours: it has no order
    filled_count: Decimal | None = None


@dataclass(frozen=True)
class Setting:
    """What a leg is compared with."""

    now_ns: int
    agent: str
    peers: list[Peer]
    usual_notional_usd: Decimal | None
    mark_when_asked: Decimal | None = None
    trades: Sequence[PastTrade] = ()  # the agent's latest in this market
    stakes: Sequence[Stake] = ()  # the agent's in this event, but for this request and its orders here


def find_warnings(legs: list[tuple[Candidate, Setting]], unchecked: list[str]) -> list[OrderWarning]:
    """One of each name, however many legs have it, and the gravest first."""
    found: list[OrderWarning] = []
    for place, (candidate, setting) in enumerate(legs):
        found += _without_history(candidate, setting.agent, setting.now_ns)
        earlier = [each for each, _ in legs[:place]]
        for look in (_any_order, _entry):
            found += (
                OrderWarning(name=name, text=text) for name, text in look(candidate, setting, earlier) if text
            )
    if unchecked:
        text = f"No data to check the {', '.join(sorted(set(unchecked)))}"
        found.append(OrderWarning(name="limit_unchecked", text=text))
    return _ranked(found)


def grave_warnings(agent: str, candidates: list[Candidate], now_ns: int) -> list[OrderWarning]:
    """Those that park even an automatic order. They need no history."""
    found = (warning for candidate in candidates for warning in _without_history(candidate, agent, now_ns))
    return _ranked([warning for warning in found if warning.is_grave])


def takes_on_risk(candidate: Candidate, agent: str) -> bool:
    """Whether any of it opens or adds to a position, and does not just offset what the agent holds."""
    terms, holdings = candidate.terms, candidate.exposure.holdings
    if is_closing(candidate.market, terms):
        return False
    against = (
        abs(count)
        for (owner, side), count in holdings.items()
        if owner == agent and _is_long(side, count) != terms.is_long
    )
    return sum(against) < terms.count


def _is_long(side: Side, held_count: Decimal) -> bool:
    return is_long(side, "buy" if held_count > 0 else "sell")


def _ranked(found: list[OrderWarning]) -> list[OrderWarning]:
    first: dict[str, OrderWarning] = {}
    for warning in sorted(found, key=lambda each: (not each.is_grave, NAMES.index(each.name))):
        first.setdefault(warning.name, warning)
    return list(first.values())


def _without_history(candidate: Candidate, agent: str, now_ns: int) -> Iterator[OrderWarning]:
    is_entry = candidate.exposure.exit_count(agent, candidate.terms) < candidate.terms.count
    yield from price_warnings(candidate, now_ns, is_entry=is_entry)
    if warning := shut_warning(candidate.market, candidate.terms.tif, now_ns):
        yield warning
    if text := _covers_short(candidate, agent):
        yield OrderWarning(name="covers_short", text=text, is_grave=True)


def _covers_short(candidate: Candidate, agent: str) -> str | None:
    """It would undo the owner's own position, which may be a hedge."""
    terms, exposure, payoff = candidate.terms, candidate.exposure, candidate.market.payoff
    if not payoff.is_outright or terms.action == "sell":
        return None
    at_venue = exposure.position(terms.side)
    if (short := -(exposure.in_ledger(terms.side) if at_venue is None else at_venue)) <= 0:
        return None
    covered = payoff.amount(min(short, terms.count), terms.side)
    return f"Buys back {covered} sold short outside Signoff, which {trader_name(agent)} will not own"


def _any_order(candidate: Candidate, setting: Setting, earlier: list[Candidate]) -> Found:
    yield "market_moved", market_moved(candidate, setting.mark_when_asked)
    yield "thin_book", thin_book(candidate)
    yield from _repeats(candidate, setting)
    yield from _holders(candidate, setting.agent)
    yield from _orders_met(candidate, setting.agent, candidate.exposure_after(setting.agent, earlier))
    terms, usual_usd = candidate.terms, setting.usual_notional_usd
    if usual_usd and (
        takes_on_risk(candidate, setting.agent) or _closes_for_others(candidate, setting.agent)
    ):
        size_usd = notional_usd(candidate.market, terms, candidate.fresh_mark(setting.now_ns))
        if size_usd > UNUSUAL_TIMES * usual_usd:
            text = f"{usd(size_usd)} is {size_usd // usual_usd} times the usual {usd(usual_usd)}"
            is_usual_as_dollars = usual_usd / 2 <= terms.count <= 2 * usual_usd
            question = as_dollars(candidate) if is_usual_as_dollars else None
            yield "unusual_size", f"{text}. {question}" if question else text


def _entry(candidate: Candidate, setting: Setting, earlier: list[Candidate]) -> Found:
    market, agent = candidate.market, setting.agent
    is_event_buy = market.payoff.has_two_sides and candidate.terms.action == "buy"
    batched = [each for each in earlier if each.terms.action == "buy" and each.market.is_sibling_of(market)]
    stakes = [*setting.stakes, *(stake_of(agent, each.terms, each.market) for each in batched)]
    if is_event_buy:
        yield "every_outcome", every_outcome(candidate, stakes)
    if not takes_on_risk(candidate, agent):
        return
    if is_event_buy:
        yield "event_pile", event_pile(candidate, agent, stakes, setting.usual_notional_usd)
        yield "no_upside", no_upside(candidate)
    if habit := bad_habit(candidate, setting.trades, setting.now_ns):
        yield habit
    if market.closes_at_ns is not None and 0 < market.closes_at_ns - setting.now_ns < CLOSING_SOON_NS:
        yield "closing_soon", f"The market closes in {span(market.closes_at_ns - setting.now_ns)}"


def _repeats(candidate: Candidate, setting: Setting) -> Found:
    terms = candidate.terms
    is_exit = candidate.exposure.exit_count(setting.agent, terms) == terms.count
    for peer in setting.peers:
        is_own = peer.agent == setting.agent
        if (peer.side, peer.action) != (terms.side, terms.action) or (is_exit and not is_own):
            continue
        if peer.state is State.REJECTED:
            if is_own and terms.count >= REPEAT_SHARE * peer.count:
                ago = span(setting.now_ns - peer.changed_at_ns)
                yield "repeat_of_rejected", f"Repeats #{peer.request_id}, rejected {ago} ago"
        elif (peer.count, peer.limit_price) == (terms.count, terms.limit_price):
            whose = "" if is_own else f"{trader_name(peer.agent)}'s "
            same = f"Same terms as {whose}#{peer.request_id}"
            if not peer.has_ended:
                fate = "was placed" if peer.state is State.ACCEPTED else f"is {peer.state}"
                yield "twin", f"{same}, which {fate}"
            elif _still_stands(peer, candidate, setting):
                ago = span(setting.now_ns - peer.changed_at_ns)
                yield "twin", f"{same}, which was placed {ago} ago and filled"


def _still_stands(ended: Peer, candidate: Candidate, setting: Setting) -> bool:
    """To quote again after a cancel, to enter again after an exit, or to sell the rest, repeats nothing."""
    if not ended.filled_count or candidate.exposure.exit_count(setting.agent, candidate.terms) == ended.count:
        return False
    since = dropwhile(lambda trade: trade.order_id != ended.order_id, setting.trades)
    return not any(trade.is_exit and trade.order_id != ended.order_id for trade in since)


def _closes_for_others(candidate: Candidate, agent: str) -> Decimal:
    """No more than the others hold: an order for more than there is closes nobody's."""
    terms, exposure = candidate.terms, candidate.exposure
    if not is_closing(candidate.market, terms):
        return ZERO
    count = terms.count - exposure.exit_count(agent, terms)
    if (at_venue := exposure.position(terms.side)) is None:
        return count
    sign = 1 if terms.action == "sell" else -1
    in_account = max(sign * at_venue, sign * exposure.in_ledger(terms.side))
    own = max(sign * exposure.holdings.get((agent, terms.side), ZERO), ZERO)
    return max(min(count, in_account - own), ZERO)


def _holders(candidate: Candidate, agent: str) -> Found:
    terms, exposure, payoff = candidate.terms, candidate.exposure, candidate.market.payoff
    if count := _closes_for_others(candidate, agent):
        closed = (
            f"Sells {payoff.amount(count, terms.side)}"
            if payoff.unit
            else f"Closes {quantity(count)} contracts"
        )
        yield "selling_others_contracts", f"{closed} that {trader_name(agent)} did not buy"
    if exposure.exit_count(agent, terms) < terms.count:
        for (owner, side), count in exposure.holdings.items():
            if owner not in (None, agent) and _is_long(side, count) != terms.is_long:
                held = candidate.market.payoff.amount(abs(count), side) + " short" * (count < 0)
                yield "against_other_agent", f"Trades against {trader_name(owner)}'s position of {held}"


def _orders_met(candidate: Candidate, agent: str, exposure: Exposure) -> Found:
    """The account's orders on the other side of the book."""
    terms, is_exit = candidate.terms, exposure.exit_count(agent, candidate.terms) == candidate.terms.count
    for other in exposure.commitments:
        if not other.open_count or is_long(other.side, other.action) == terms.is_long:
            continue
        price = other.limit_price if other.side == terms.side else ONE - other.limit_price
        room, amount = through(terms, price), candidate.market.payoff.amount(other.open_count, other.side)
        trade = f"to {other.action} {amount} at {usd_price(other.limit_price)}"
        if candidate.market.payoff.bans_wash_trades:
            # It is refused whoever's the other is, and however much stands before that in the book.
            if (room >= 0 or not other.has_limit) and _would_rest(other, candidate):
                whose = "its own" if other.agent == agent else "an outside"
                whose = whose if other.agent in (None, agent) else f"{trader_name(other.agent)}'s"
                yield (
                    "crosses_own_order",
                    f"May be refused as a wash trade: it could meet {whose} order {trade}",
                )
        elif other.agent in (None, agent):
            ahead = (level.count for level in candidate.facing if through(terms, level.price) > room)
            if room >= 0 and sum(ahead) < terms.count and _would_rest(other, candidate):
                whose = "its own order" if other.agent else "an outside order"
                yield "crosses_own_order", f"Would trade with {whose} {trade}"
        elif room >= 0 or not (is_exit or is_closing(candidate.market, other)):
            yield "against_other_agent", f"Trades against {trader_name(other.agent)}'s order {trade}"


def _would_rest(order: Commitment, beside: Candidate) -> bool:
    """One that still waits may fill as soon as it is sent, and then nothing can meet it."""
    book = beside.book if order.order_id is None else None
    levels = beside.market.facing(book, order.side, order.action) if book else []
    best = levels[0].price if levels else None
    return best is None or (order.limit_price < best if order.action == "buy" else order.limit_price > best)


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
