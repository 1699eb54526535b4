"""Promises 1 to 6, held against the venues' own records and what the actors did and were told."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from signoff_server.core.intent import Intent
from signoff_shared.clock import SECOND_NS, utc_day
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits
from tests.simulation.broken import require
from tests.simulation.exchange import Exchange, Send
from tests.simulation.exit_promises import ExitPromises, is_within
from tests.simulation.oracle import Trade, Transfer, of_side

_SCOPE = {"max_order_usd": 25, "max_daily_usd": 35}
AGENTS = {
    "auto": AgentPolicy(approval="auto", max_order_usd=25, max_daily_usd=22),
    "ruled": AgentPolicy(auto_under_usd=8, auto_daily_usd=10, **_SCOPE),
    "asks": AgentPolicy(**_SCOPE),
}
OF_AN_OPERATOR = AgentPolicy(max_order_usd=10**6, max_daily_usd=10**6)  # only the account's limits bind
ACCOUNT_LIMITS = AccountLimits(max_daily_usd=50, max_position_contracts=50, collar_pct=50)
DESK_LIMITS = DeskLimits(two_operators_above_usd=16, max_live_daily_usd=55)
TIGHTER_ORDER_USD = 5
NOT_PLACED = ("rejected", "expired", "withdrawn", "voided", "refused")


@dataclass
class Yes:
    """A signed approval of one order, from when the operator pressed the key."""

    operator: str
    count: Decimal
    limit_price: Decimal
    mark_shown: Decimal | None
    quotes_before: int
    earliest_ns: int  # that the server's clock has shown since


@dataclass
class Wish:
    """One order that an agent wants, however often it asks. `intent.stp_qualifier` names it at the venue."""

    ask: "Ask" = field(repr=False)
    market: str
    intent: Intent
    quotes_before: int
    replaces: tuple[Send, Decimal] | None = None  # an order, and how much of it had filled
    yeses: list = field(default_factory=list)
    send: Send | None = None
    sent_on: str = ""
    passed_by_rule: bool = False
    must_be_canceled: bool = False
    was_settled: bool = False  # by hand
    was_misjudged: bool = False  # an operator wrongly settled it as not placed, which frees its reservation

    @property
    def pit(self):
        return self.ask.exchange.pits[self.market]

    @property
    def order(self):
        return self.send and self.send.order

    @property
    def told(self):
        return self.ask.told and self.ask.told.legs[self.ask.wishes.index(self)]

    @property
    def cost_usd(self):
        """The least that the caps count. A sell beyond the agent's own contracts counts for more."""
        if self.send is None:
            return 0
        terms, rules = self.send.terms, self.ask.exchange.rules
        is_counted = terms.action == "buy" or rules.is_margined
        return terms.count * terms.limit_price * rules.size if is_counted else 0


@dataclass(eq=False)
class Ask:
    """The wishes that an agent, or an operator, puts in one request."""

    agent: str
    exchange: Exchange
    client_order_id: str | None
    wishes: list = field(default_factory=list)
    confirm_token: str | None = None
    told: object = None  # the request, as the agent last heard of it

    @property
    def policy(self):
        return AGENTS.get(self.agent, OF_AN_OPERATOR)

    @property
    def cost_usd(self):
        return sum(wish.cost_usd for wish in self.wishes)


class Promises:
    def __init__(self, clocks, read_journal):
        self.asks, self.wishes = [], {}
        self.halts = set()  # a halt's scope is an agent's name, or None for all
        self.exits = ExitPromises(clocks, self.wishes)
        self._clocks, self._read_journal, self._journal = clocks, read_journal, []

    def check_send(self, send):
        """At the instant that an order leaves the server."""
        self._journal = self._read_journal()
        if send.terms.stp_qualifier is None:
            self._check_exit(send)
            return
        wish = self.wishes[send.terms.stp_qualifier]
        terms, asked, agent = send.terms, wish.intent, wish.ask.agent
        require(wish.send is None, 2, f"{asked} was sent twice")
        wish.send, send.agent = send, agent
        sending = self._entry("request.sending", identity=send.identity)
        require(sending, 2, f"{asked} was sent before it was on disk")
        wish.sent_on = utc_day(sending.at_ns)
        require(not self.halts & {None, agent}, 5, f"{asked} was sent during a halt")
        is_as_asked = (send.market, terms.side, terms.action) == (wish.market, asked.side, asked.action)
        is_as_asked &= terms.limit_price in [yes.limit_price for yes in wish.yeses or [asked]]
        is_as_asked &= is_within(terms, asked.limit_price)
        require(is_as_asked and terms.count <= asked.count, 4, f"{asked} was sent as {terms}")
        if wish.replaces:
            old, filled_count = wish.replaces
            has_made_way = old.order.status != "open" and old.order.filled_count <= filled_count
            require(has_made_way, 2, f"{asked} was sent in place of {old.order}")
        changes = [each for each in self._journal[: sending.seq] if each.kind == "agent.changed"]
        is_tightened = any(each.agent == agent for each in changes)
        cap_usd = TIGHTER_ORDER_USD if is_tightened else wish.ask.policy.max_order_usd
        require(wish.cost_usd <= cap_usd, 3, f"{asked} is over the order cap")
        decision = self._entry("request.approved", sending.request_id)
        require(decision, 1, f"{asked} was sent with no recorded decision")
        age_ns = self._clocks.server_ns() - decision.at_ns
        require(abs(age_ns) <= 30 * SECOND_NS, 4, f"{asked} was sent on a stale approval")
        wish.passed_by_rule = decision.actor.startswith("rule:")
        if wish.passed_by_rule:
            self._check_rule(wish)
        else:
            self._check_yeses(
                wish, self._entry("request.submitted", sending.request_id).data["expires_at_ns"]
            )

    def _check_exit(self, send):
        sending = self._entry("request.sending", identity=send.identity)
        require(sending, 2, f"{send.terms} was sent before it was on disk")
        asked, decision = (self._entry(f"request.{x}", sending.request_id) for x in ("submitted", "approved"))
        proof = self._journal[decision.data.get("signed_seq", decision.seq) - 1]
        self.exits.check_send(send, asked.data["proposal"], proof, is_halted=None in self.halts)

    def check_step(self):
        sent = [wish for wish in self.wishes.values() if wish.order]
        for wish in sent:
            is_denied = wish.told and wish.told.state in NOT_PLACED and not wish.was_misjudged
            require(not is_denied, 2, f"{wish.intent} was placed, and the agent was told that it was not")
        if not any(wish.was_misjudged for wish in self.wishes.values()):
            _check_daily_caps(sent)
            for place in dict.fromkeys((x.ask.exchange, x.market, x.intent.side) for x in sent):
                _check_position(*place)

    def check_at_rest(self, requests):
        """Once every fault has ended and the server has had time. `requests` are all that it has."""
        self._journal = self._read_journal()
        orders = [leg for request in requests if request.purpose == "order" for leg in request.legs]
        legs = {leg.terms.stp_qualifier: leg for leg in orders}
        require(len(legs) == len(orders), 2, "one wish made two requests")
        for name, wish in self.wishes.items():
            require(name in legs or not wish.told, 2, f"{wish.intent} was acknowledged and then lost")
            if order := wish.order:
                known = legs[name].order
                is_same = known and (known.status, known.filled_count) == (order.status, order.filled_count)
                require(is_same, 2, f"the venue has {order}, and Signoff says: {legs[name].state}, {known}")
                require(order.status != "open" or not wish.must_be_canceled, 5, f"{order} still rests")
        require(not self._entry("position.gap"), 6, "a fill was missed or counted twice")

    def _check_rule(self, wish):
        policy, cost_usd = wish.ask.policy, wish.ask.cost_usd
        may_pass = policy.approval == "auto" or cost_usd < (policy.auto_under_usd or 0)
        require(may_pass and DESK_LIMITS.approvals_needed(cost_usd) == 1, 1, f"no rule passes {wish.intent}")
        had_quote = len(wish.pit.middles_given) > wish.quotes_before
        require(had_quote, 6, f"{wish.intent} passed the collar with no quote")

    def _check_yeses(self, wish, expires_at_ns):
        terms = wish.send.terms
        yeses = [yes for yes in wish.yeses if yes.count >= terms.count and is_within(terms, yes.limit_price)]
        needed = DESK_LIMITS.approvals_needed(wish.ask.cost_usd)
        require(len({yes.operator for yes in yeses}) >= needed, 1, f"{wish.intent} lacks a yes")
        require(any(yes.earliest_ns < expires_at_ns for yes in yeses), 1, f"{wish.intent} had expired")
        saw_it = any(_saw_the_market(yes, wish) for yes in yeses)
        require(saw_it, 4, f"the market had moved under {wish.intent}")

    def _entry(self, kind, request_id=None, identity=None):
        for entry in self._journal:
            is_it = request_id in (None, entry.request_id) and identity in (None, entry.data.get("identity"))
            if entry.kind == kind and is_it:
                return entry
        return None


def _saw_the_market(yes, wish):
    """A buyer is worse off when the mark falls by over a tick. A book that is not tight shows no move."""
    since, sign = wish.pit.middles_given[yes.quotes_before :], 1 if wish.intent.action == "buy" else -1
    if yes.mark_shown is None or not since or None in since:
        return True
    return any(sign * (yes.mark_shown - of_side(each, wish.intent.side)) <= wish.pit.tick for each in since)


def _check_daily_caps(sent):
    spent = Counter()
    for wish in sent:
        policy = wish.ask.policy
        caps_usd = {
            wish.ask.agent: policy.max_daily_usd,
            f"account {wish.ask.exchange.name}": ACCOUNT_LIMITS.max_daily_usd,
            "the desk": DESK_LIMITS.max_live_daily_usd,
        }
        if wish.passed_by_rule and policy.auto_daily_usd:
            caps_usd["the rule"] = policy.auto_daily_usd
        for who, cap_usd in caps_usd.items():
            spent[wish.sent_on, who, cap_usd] += wish.cost_usd
    for (day, who, cap_usd), usd in spent.items():
        require(usd <= cap_usd, 3, f"{who} put ${usd} at the venue on {day}, over ${cap_usd}")


def _check_position(exchange, market, side):
    """What the agents' orders on one side can come to. No cap answers for what else moved the position."""
    rules, other = exchange.rules, "no" if side == "yes" else "yes"
    if exchange.pits[market].market.state != "trading":
        return
    resting, moves = Counter(), []
    for send in exchange.sends:
        if send.agent and (order := send.order) and order.status == "open" and send.market == market:
            resting[order.side, order.action] += order.count - order.filled_count
    for trade in exchange.events(Trade):
        if (trade.market, trade.side) == (market, side):
            moves += [trade.count] * (trade.trader is None) + [-trade.count] * bool(trade.failed_at_ns)
        elif trade.market == market and rules.nets:
            moves.append(-trade.count)
    moves += [x.count for x in exchange.events(Transfer) if (x.market, x.side) == (market, side) and x.at_ns]
    held = exchange.held(market, side)
    if rules.nets:
        held -= exchange.held(market, other)
        moves += [-x.count for x in exchange.events(Transfer) if (x.market, x.side) == (market, other)]
    most = held + resting[side, "buy"] - sum(count for count in moves if count > 0)
    least = held - resting[side, "sell"] - sum(count for count in moves if count < 0)
    cap = ACCOUNT_LIMITS.max_position_contracts
    require(most <= cap, 3, f"the position in {market} is over its cap")
    require(least >= (-cap if rules.is_margined else 0), 3, f"too much of {market} is being sold")
