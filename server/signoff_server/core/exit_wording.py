"""Words closes and stops, once for every client."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

from signoff_server.core.candidate import Candidate
from signoff_server.core.closing import Room, tradable
from signoff_server.core.exposure import Commitment
from signoff_server.core.lots import Lot, Trade, post
from signoff_server.core.market import Level, Market
from signoff_server.core.valuation import execution
from signoff_shared.api.sentences import ARROW, DOT, Fact, Phrase, Sentence, fact, profit, sentence
from signoff_shared.exits import PositionId, Protection
from signoff_shared.money import CENT, ZERO, quantity, usd, usd_price
from signoff_shared.text import clip, trader_name


@dataclass(frozen=True)
class Realised:
    """What closing at some prices would come to, after the fees of those fills."""

    count: Decimal
    proceeds_usd: Decimal  # negative: it costs that to buy back
    fee_usd: Decimal
    by_owner: dict[str | None, Decimal | None]  # None: some of their contracts have no known cost

    @property
    def pnl_usd(self) -> Decimal | None:
        gains = list(self.by_owner.values())
        return None if None in gains else sum(filter(None, gains), ZERO)


def realised(
    market: Market, position: PositionId, trader: str, lots: list[Lot], fills: list[Level]
) -> Realised:
    """The ledger's own rule decides whose lots go."""
    first = trader if position.owner is None else position.owner or None
    gains: dict[str | None, Decimal] = defaultdict(Decimal)
    uncosted: set[str | None] = set()
    proceeds_usd = fees_usd = ZERO
    for fill in fills:
        fee_usd = market.fee_usd(fill.count, fill.price, is_maker=False)
        trade = Trade(0, 0, first, position.side, -position.sign * fill.count, fill.price, fee_usd)
        lots, postings = post(lots, trade, nets=False, contract_size=market.contract_size)
        lots = [lot for lot in lots if lot.fill_id]  # what the ledger lacks has no cost, and opens nothing
        for posting in postings:
            owner = posting.lot.owner if posting.is_closing else None
            gains[owner] += posting.realised_usd - posting.fee_usd
            uncosted |= set() if posting.is_closing and posting.lot.price is not None else {owner}
            proceeds_usd += posting.cash_usd
        fees_usd += fee_usd
    by_owner = {owner: None if owner in uncosted else gain for owner, gain in gains.items()}
    return Realised(sum((fill.count for fill in fills), ZERO), proceeds_usd, fees_usd, by_owner)


def expected_fills(order: Candidate) -> list[Level]:
    """With no book to walk, all of it at its limit, which is the worst case."""
    market = order.market
    if (
        order.book is None
        or market.is_rfq
        or order.terms.tif == "day"
        or (market.has_partial_book and not order.facing)
    ):
        return [Level(order.terms.limit_price, order.terms.count)]
    return execution(order.market, order.terms, order.book).fills


def close_stakes(market: Market, outcome: Realised, *, is_at_limit: bool = False) -> list[Sentence]:
    """A margined position is not paid for in full, so its sale has no proceeds to speak of."""
    proceeds = Phrase(usd(abs(outcome.proceeds_usd.quantize(CENT, ROUND_FLOOR))), "text.strong")
    verb = "Costs " if outcome.proceeds_usd < 0 else "Brings in "
    start = ["Realises "] if market.payoff.is_margined else [verb, proceeds, DOT, "realises "]
    fees = Phrase(f"after fees of {usd(outcome.fee_usd)}", "muted")
    return [sentence(*start, profit(outcome.pnl_usd), DOT, fees, ", if it fills at its limit" * is_at_limit)]


def close_facts(order: Candidate, room: Room, outcome: Realised) -> list[Fact]:
    market, terms = order.market, order.terms
    shares = [
        phrase
        for owner, gain_usd in outcome.by_owner.items()
        for phrase in (DOT, Phrase(f"{owner_name(owner)} "), profit(gain_usd))
    ]
    left_count = room.held - outcome.count
    left = Phrase(market.payoff.amount(left_count, terms.side), "text.strong")
    whose = "" if room.position.owner is None else f", of {owner_name(room.position.owner)}"
    facts = [fact("Position", quantity(room.held), ARROW, left, whose), fact("P&L goes to", *shares[1:])]
    if outcome.count < terms.count:
        thin = f"Only {quantity(outcome.count)} can fill within {usd_price(terms.limit_price)}."
        choices = " For the rest, give a worse limit, or close again later."
        facts.append(fact("Thin book", Phrase(thin, "warn"), choices))
    if left_count and not tradable(left_count, market):
        facts.append(fact("Remainder", Phrase(remainder(market, left_count), "warn")))
    if in_the_way := room.in_the_way(terms.count) + room.met_by(terms.limit_price):
        facts.append(fact("Cancels first", name_orders(in_the_way)))
    return facts


def remainder(market: Market, count: Decimal) -> str:
    least = quantity(market.min_count)
    return f"{quantity(count)} is under the venue's minimum of {least}, and cannot be closed."


def name_orders(orders: list[Commitment]) -> str:
    names = [f"order {each.order_id}" if each.order_id else f"#{each.request_id}" for each in orders]
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


def owner_name(owner: str | None) -> str:
    return clip(trader_name(owner), 50)


def describe_triggers(protection: Protection) -> str:
    stop, worst, take = protection.stop_price, protection.worst_price, protection.take_price
    parts = [f"stop {usd_price(stop)} (at worst {usd_price(worst)})"] * (stop is not None)
    return " and ".join(parts + [f"take-profit {usd_price(take)}"] * (take is not None))


def trigger_facts(market: Market, protection: Protection, trader: str, lots: list[Lot]) -> list[Fact]:
    """What each trigger does, and what that realises on `lots`."""
    position = protection.position
    verb, adverse = ("sells", "falls") if position.action == "sell" else ("buys", "rises")

    def at(price: Decimal) -> Phrase:
        return profit(realised(market, position, trader, lots, [Level(price, protection.count)]).pnl_usd)

    facts = []
    if protection.stop_price is not None and (worst := protection.worst_price) is not None:
        trigger = Phrase(usd_price(protection.stop_price), "text.strong")
        rule = f", {verb} at {usd_price(worst)} or better: "
        facts.append(fact("Stop", f"If it {adverse} to ", trigger, rule, at(worst), " at worst"))
    if (take := protection.take_price) is not None:
        facts.append(
            fact(
                "Take-profit",
                f"{verb.capitalize()} at ",
                Phrase(usd_price(take), "text.strong"),
                ": ",
                at(take),
            )
        )
    return facts


def entry_triggers(order: Candidate, protection: Protection) -> list[Sentence]:
    """As if the order that they go with filled at its limit."""
    position, owner = protection.position, protection.position.owner or ""
    lot = Lot(0, 1, owner, position.side, position.sign * protection.count, order.terms.limit_price)
    facts = trigger_facts(order.market, protection, owner, [lot])
    return [sentence(f"{each.label}: ", *each.sentence) for each in facts]
