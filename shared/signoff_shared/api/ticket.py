"""The ticket: what the server computed about a waiting request. Prices are for the side traded."""

from signoff_shared.api.sentences import ARROW, DOT, Fact, Phrase, Sentence, sentence
from signoff_shared.api.views import OrderWarning, Point, RequestView
from signoff_shared.errors import Problem
from signoff_shared.exits import Protection
from signoff_shared.journal import Head
from signoff_shared.model import View
from signoff_shared.money import ZERO, Exact, quantity, round_usd, usd
from signoff_shared.proposal import Proposal
from signoff_shared.text import counted

MARKET_SHUT = "market_shut"  # the warning without which no order is left to wait for an open


class Figures(View):
    """What an approval says that the operator saw. If one has grown worse, they must look again."""

    notional_usd: Exact
    loss_usd: Exact  # with fees: the most an event order can lose, or a margined one's on the adverse move
    fill_price: Exact | None  # the average of what would fill now
    mark: Exact | None


class Depth(View):
    price: Exact
    count: Exact


class LegTicket(View):
    count: Exact  # what these figures are for
    figures: Figures
    is_exit: bool
    can_lose_more: bool  # than `figures` says, as on margin
    bids: list[Depth]  # best first
    asks: list[Depth]
    chart: list[Point]  # oldest first; may be empty
    headline: Sentence
    stakes: list[Sentence]
    replaces: list[Fact]
    facts: list[Fact]  # the first says what would fill now
    context: list[Fact]  # its odds, its event, and what its owner has done in this market
    rules: str | None  # the venue's own words on how the market resolves


class LimitUse(View):
    """One cap, without and with this request."""

    label: str
    before: Exact | None
    after: Exact | None
    cap: Exact
    in_usd: bool  # else a count

    @property
    def fact(self) -> Fact:
        show = round_usd if self.in_usd else quantity
        before = [] if self.before is None else sentence(show(self.before), ARROW)  # an order's size has none
        after = Phrase(show(self.after), "text.strong"), Phrase(f" of {show(self.cap)}", "muted")
        return Fact(label=self.label, sentence=[*before, *after])


class Ticket(View):
    """Words that do not apply are empty."""

    now_ns: int
    head: Head
    request: RequestView
    draft: Proposal | None = None  # set on an operator's own order, which is not yet a request and has id 0
    limit_price: Exact | None = None  # a better one than was asked, which the figures are for
    protection: Protection | None = None
    legs: list[LegTicket]  # one for each of `request.legs`
    warnings: list[OrderWarning]
    limits: list[LimitUse]
    blocker: Problem | None  # why an approval, or the order at the venue, would be refused right now
    approvals: Sentence  # if it needs two operators
    batch: list[Fact]
    if_down: list[Fact]
    record: Fact


def total(legs: list[LegTicket]) -> Sentence:
    """Of one ticket, or of several that are approved together."""
    count = Phrase(counted(len(legs), "order"), "text.strong")
    notional = Phrase(usd(sum((leg.figures.notional_usd for leg in legs), ZERO)), "text.strong")
    exits = sum(leg.is_exit for leg in legs)
    at_risk = sentence("can lose ", *loss(legs), f" besides {counted(exits, 'exit')}" * bool(exits))
    if exits == len(legs):
        at_risk = [Phrase("all exits", "good")]
    return sentence(count, DOT, notional, " in all", DOT, *at_risk)


def loss(legs: list[LegTicket]) -> Sentence:
    """An exit adds no risk, and a margined order has no worst case."""
    if not (opening := [leg for leg in legs if not leg.is_exit]):
        return [Phrase("an exit", "good")]
    amount = usd(sum((leg.figures.loss_usd for leg in opening), ZERO))
    return sentence(Phrase(amount, "bad.strong"), " or more" * any(leg.can_lose_more for leg in opening))
