"""What is true at a venue. It outlives the server's crashes, and never deduplicates an order."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal

from signoff_server.core.market import Fees, MarginSpec, Market, PriceRange
from signoff_server.core.records import VenueOrder
from signoff_shared.clock import MINUTE_NS, SECOND_NS
from signoff_shared.money import CENT, ONE, ZERO
from signoff_shared.orders import Terms
from tests.simulation.oracle import Cash, Ending, Trade, Transfer, of_side

READ_LAG_NS = SECOND_NS
FINAL_AFTER_NS = 30 * MINUTE_NS
OPENING_CASH_USD = Decimal(1000)
TAKER_FEE, MAKER_FEE = Decimal("0.017"), Decimal("-0.003")  # of the value traded


@dataclass(frozen=True)
class Rules:
    markets: tuple[str, ...]
    nets: bool = False
    is_on_chain: bool = False  # its trades can fail, and it lists no settlement and no last trade
    is_margined: bool = False

    @property
    def size(self):
        """Of a contract. Prices are larger to match, so that an order costs as much on every venue."""
        return Decimal("0.1") if self.is_margined else ONE

    @property
    def tick(self):
        return CENT / self.size


VENUES = {
    "netting": Rules(("N1", "N2"), nets=True),
    "chain": Rules(("C1", "C2"), is_on_chain=True),
    "margin": Rules(("M1", "M2"), is_margined=True),
}


@dataclass
class Pit:
    """One market. Orders trade against `fair`, whatever its book shows."""

    market: Market
    tick: Decimal
    fair: Decimal
    shape: str = "tight"
    last_price: Decimal | None = None
    middles_given: list = field(default_factory=list)  # of each book served with a quote; None: not tight
    fairs_given: dict = field(
        default_factory=dict
    )  # each `fair` of a book with a quote, and when it last was
    prices_given: dict = field(default_factory=dict)  # those fit to be a mark, and when each first was

    def bid_and_ask(self):
        bid, ask = self.fair - self.tick, self.fair + self.tick
        return {
            "tight": (bid, ask),
            "wide": (3 * self.tick, 91 * self.tick),
            "bid only": (bid, None),
            "ask only": (None, ask),
            "empty": (None, None),
            "missing": (None, None),
        }[self.shape]


@dataclass
class Send:
    """An order on its way. With no identity, it was placed at the venue itself."""

    exchange: "Exchange" = field(repr=False, compare=False)
    identity: str | None
    market: str
    terms: Terms
    agent: str | None = None  # whose contracts it closes first, and who owns those that it opens
    versions: list = field(default_factory=list)  # each state of its order, with the time
    may_still_land: bool = True

    @property
    def order(self):
        return self.versions[-1][1] if self.versions else None

    @property
    def may_fill(self):
        """How many."""
        if order := self.order:
            return order.count - order.filled_count if order.status == "open" else 0
        return self.terms.count if self.may_still_land else 0


class Exchange:
    def __init__(self, name, clocks, random, misbehaves):
        self.name, self.rules = name, VENUES[name]
        self.clocks, self.random, self.misbehaves = clocks, random, misbehaves
        self.sends, self.record = [], []
        self.is_down, self.has_quotes = False, True
        self.lists_identities = random.random() < 0.7
        self.may_oversell = (
            self.rules.nets and random.random() < 0.5
        )  # else a sale that cannot rest only reduces
        tick = self.rules.tick
        self.pits = {ref: Pit(_market(ref, self.rules), tick, 50 * tick) for ref in self.rules.markets}
        self._last_ns = 0
        if random.random() < 0.3:
            self.record.append(Transfer(0, self.rules.markets[0], "yes", Decimal(12), 45 * tick))

    def events(self, kind, moment_ns=None):
        return [
            each for each in self.record if type(each) is kind and each.at_ns <= (moment_ns or each.at_ns)
        ]

    def account(self, moment_ns=None):
        """Its cash, as if margined contracts were paid for in full, and its count by market and side."""
        moment_ns, rules = moment_ns or self._last_ns, self.rules
        cash_usd, held = OPENING_CASH_USD, Counter()
        for event in self.record:
            if event.at_ns > moment_ns or (getattr(event, "failed_at_ns", None) or 2**63) <= moment_ns:
                continue
            if type(event) is Cash:
                cash_usd += event.amount_usd
            elif type(event) is Ending:
                for side in ("yes", "no"):
                    cash_usd += held.pop((event.market, side), 0) * of_side(event.price, side) * rules.size
            else:
                held[event.market, event.side] += event.count
                if type(event) is Trade:
                    cash_usd -= event.count * event.price * rules.size + event.fee_usd
                if rules.nets:  # a YES and a NO are a dollar, whether it is paid or owed
                    pairs = min(held[event.market, "yes"], held[event.market, "no"])
                    held.subtract({(event.market, "yes"): pairs, (event.market, "no"): pairs})
                    cash_usd += pairs
        return cash_usd, {place: count for place, count in held.items() if count}

    def held(self, market, side):
        return self.account()[1].get((market, side), ZERO)

    def send_of(self, trade):
        return self.sends[int(trade.order_ref[1:])]

    def tally(self):
        """How many of each thing happened."""
        trades = self.events(Trade)
        return Counter({
            "agents' fills": sum(bool(each.trader) for each in trades),
            "outside fills": sum(not each.trader and bool(each.order_ref) for each in trades),
            "liquidations": sum(not each.order_ref for each in trades),
            "failed trades": sum(bool(each.failed_at_ns) for each in trades),
            "settlements": len(self.events(Ending)),
            "payments": len(self.events(Cash)),
        })  # fmt: skip

    def land(self, send):
        if send.may_still_land:
            terms, send.may_still_land = send.terms, False
            status = "open" if self.pits[send.market].market.state == "trading" else "canceled"
            order = VenueOrder(
                f"o{self.sends.index(send)}", send.identity, send.market, terms.side, terms.action,
                terms.limit_price, terms.tif, terms.count, ZERO, status, self.clocks.true_ns(),
            )  # fmt: skip
            send.versions.append((self._now_ns(), order))
            if terms.tif == "gtc" or not self._would_meet_its_own(send):
                self._match(send, TAKER_FEE)
            if terms.tif != "gtc":
                self.change(send, status="canceled")

    def change(self, send, **changes):
        if send.order and send.order.status == "open":
            send.versions.append((self._now_ns(), replace(send.order, **changes)))

    def move(self, market, fair):
        self.pits[market].fair = fair
        for send in self.sends:
            if send.market == market:
                self._match(send, MAKER_FEE)

    def liquidate(self, market, count):
        self._trade(market, "yes", -count, self.pits[market].fair, 3 * TAKER_FEE, None, None)

    def fail(self, trade):
        """Unless it is final, or a later sale needed its contracts."""
        count = ZERO
        for each in self.events(Transfer) + self.events(Trade):
            is_alike = (each.market, each.side) == (trade.market, trade.side)
            is_counted = is_alike and each is not trade and not getattr(each, "failed_at_ns", None)
            if is_counted and (count := count + each.count) < 0:
                return
        if self.clocks.true_ns() - trade.at_ns < FINAL_AFTER_NS:
            trade.failed_at_ns = trade.failed_at_ns or self._now_ns()

    def end(self, market, price):
        pit = self.pits[market]
        for send in self.sends:
            if send.market == market:
                self.change(send, status="canceled")
        self.record.append(Ending(self._now_ns(), market, price))
        result = price if self.rules.is_on_chain else None
        pit.market, pit.shape = replace(pit.market, state="settled", settled_price=result), "missing"

    def pay(self, kind, amount_usd, market=None, *, is_reported=True):
        ref = f"p{len(self.record)}" if is_reported else None
        self.record.append(Cash(self._now_ns(), market, kind, amount_usd, ref))

    def transfer(self, market, side, count):
        self.record.append(Transfer(self._now_ns(), market, side, count, ZERO))

    def _would_meet_its_own(self, send):
        def as_yes(terms):
            return (terms.action == "buy") == (terms.side == "yes"), of_side(terms.limit_price, terms.side)

        is_bid, price = as_yes(send.terms)
        resting = (as_yes(x.terms) for x in self.sends if x.market == send.market and x.order and x.may_fill)
        return any(
            bids != is_bid and (price >= other if is_bid else price <= other) for bids, other in resting
        )

    def _match(self, send, fee_rate):
        order, rules = send.order, self.rules
        if not order or order.status != "open":
            return
        sign, left = 1 if order.action == "buy" else -1, order.count - order.filled_count
        if sign * (order.limit_price - of_side(self.pits[send.market].fair, order.side)) <= 0:
            return
        count = self.random.choice((left, left, min(left, Decimal(3))))
        is_held_to_it = rules.is_on_chain or (rules.nets and order.tif == "ioc" and not self.may_oversell)
        if send.terms.reduce_only or (is_held_to_it and sign < 0):
            count = min(count, -sign * self.held(send.market, order.side))
        if count > 0:
            self._trade(
                send.market, order.side, sign * count, order.limit_price, fee_rate, send.agent, order.ref
            )
            filled = replace(order, filled_count=order.filled_count + count)
            send.versions.append(
                (self._last_ns, replace(filled, status="filled" if count == left else "open"))
            )

    def _trade(self, market, side, count, price, fee_rate, trader, order_ref):
        fee_usd, ref = abs(count) * price * self.rules.size * fee_rate, f"f{len(self.record)}"
        self.record.append(Trade(self._now_ns(), market, side, count, price, fee_usd, trader, ref, order_ref))
        if self.rules.is_on_chain:
            asyncio.get_running_loop().call_later(self.random.uniform(0.1, 1), self._confirm, self.record[-1])
        else:
            self.pits[market].last_price = of_side(price, side)

    def _confirm(self, trade):
        if self.misbehaves("fails a trade"):
            self.fail(trade)

    def _now_ns(self):
        """No two things happen at once."""
        self._last_ns = max(self.clocks.true_ns(), self._last_ns + 1)
        return self._last_ns


def _market(ref, rules):
    tick, tenth = rules.tick, Decimal("0.1")
    market = Market(
        ref, ref, "Simulated", "event", "trading", (PriceRange(tick, 99 * tick, tick),),
        Fees(TAKER_FEE, MAKER_FEE), contract_size=rules.size,
    )  # fmt: skip
    margin = MarginSpec(tenth, tenth / 2, ONE, None)
    return replace(market, kind="perp", margin=margin) if rules.is_margined else market
