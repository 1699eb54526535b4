"""The ticket: what the server computed about a waiting request. Prices are for the side traded."""

from signoff_shared.api.sentences import DOT, Fact, Phrase, Sentence, sentence
from signoff_shared.api.views import OrderWarning, Point, RequestView
from signoff_shared.errors import Problem
from signoff_shared.journal import Head
from signoff_shared.model import View
from signoff_shared.money import ZERO, Exact, usd
from signoff_shared.text import counted


class Figures(View):
    """What an approval says that the operator saw. If one has grown worse, they must look again."""

    notional_usd: Exact
    loss_usd: Exact  # with fees: the most an event order can lose, or a margined one's on the adverse move
    fill_price: Exact | None  # the average of what would fill now
    mark: Exact | None


class Depth(View):
    price: Exact
    count: Exact


class FillNow(View):
    count: Exact
    average_price: Exact | None
    resting_count: Exact
    canceled_count: Exact


class MarginImpact(View):
    margin_usd: Exact  # initial margin of this order alone
    adverse_move: Exact  # the move in price, from the limit, that `Figures.loss_usd` assumes
    liquidation_price: Exact | None  # an estimate for the position after this order
    liquidation_known: bool  # with no price: True means that no price would liquidate it


class LegTicket(View):
    count: Exact  # what these figures are for
    figures: Figures
    win_usd: Exact | None  # the most an event order can win, after fees
    fee_usd: Exact  # the most it can cost
    margin: MarginImpact | None
    fill_now: FillNow | None  # None: there is no quote
    mark_when_asked: Exact | None
    quoted_at_ns: int | None
    bids: list[Depth]  # best first
    asks: list[Depth]
    chart: list[Point]  # oldest first; may be empty
    position_before: Exact | None  # the account's
    position_after: Exact | None
    is_exit: bool
    closes_at_ns: int | None


class LimitUse(View):
    """One cap, without and with this request."""

    label: str
    before: Exact | None
    after: Exact | None
    cap: Exact
    in_usd: bool  # else a count


class AgentRecord(View):
    """What became of the agent's latest requests."""

    requests: int
    approved: int
    rejected: int
    expired: int
    usual_notional_usd: Exact | None
    realised_today_usd: Exact


class TicketFigures(View):
    now_ns: int
    head: Head
    request: RequestView
    legs: list[LegTicket]  # one for each of `request.legs`
    warnings: list[OrderWarning]
    limits: list[LimitUse]
    blocker: Problem | None  # why an approval, or the order at the venue, would be refused right now
    approvals_needed: int
    protection: str
    record: AgentRecord


class LegWords(View):
    headline: Sentence
    stakes: list[Sentence]
    replaces: list[Fact]
    fill: Fact
    context: list[Fact]

    @property
    def facts(self) -> list[Fact]:
        return [*self.replaces, self.fill, *self.context]


class Ticket(TicketFigures):
    """The figures, which an approval signs, and the same in words. What does not apply is empty."""

    leg_words: list[LegWords]  # one for each of `legs`
    total: Sentence
    approvals: Sentence
    batch: list[Fact]
    if_down: list[Fact]
    limit_words: list[Fact]  # one for each of `limits`
    record_words: Fact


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
    return sentence(Phrase(amount, "bad.strong"), " or more" * any(leg.margin for leg in opening))
