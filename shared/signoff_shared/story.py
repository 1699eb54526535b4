"""A request's story in words, for `signoff show`, the console and the phone alike."""

from signoff_shared.api.actions import Decision, Signed, Statement
from signoff_shared.api.sentences import DOT, Fact, Phrase, Role, Sentence, fact, profit
from signoff_shared.api.views import FillView, LegView, Made, RequestView, Story
from signoff_shared.journal import Entry
from signoff_shared.money import quantity, usd, usd_price
from signoff_shared.orders import State, in_units
from signoff_shared.wording import purpose

REVERSAL = "A reversal undoes a fill that failed after it matched."
ENDED_UNSENT = (State.REJECTED, State.EXPIRED, State.WITHDRAWN, State.VOIDED)
STATE_ROLES: dict[State, Role] = {
    State.ACCEPTED: "good",
    State.UNKNOWN: "bad",
    State.REFUSED: "bad",
    State.EXPIRED: "warn",
}


def outcome(request: RequestView) -> Phrase:
    """A batch's tally comes first: cut short, "refused; 10 filled" would hide an order."""
    placed = sum(leg.state is State.ACCEPTED for leg in request.legs) % len(request.legs)
    if placed:
        return Phrase(f"{placed} of {len(request.legs)} placed: {request.outcome}", "warn")
    return Phrase(request.outcome, STATE_ROLES.get(request.state, "muted"))


def outcome_facts(request: RequestView) -> list[Fact]:
    changed = [leg for leg in request.legs if leg.approved_terms != leg.terms]
    is_repriced = any(leg.approved_terms.limit_price != leg.terms.limit_price for leg in changed)
    was_approved = request.approved_by and request.state not in ENDED_UNSENT
    facts = [
        fact("Purpose", purpose(request)),
        fact("Outcome", outcome(request)),
        fact("Venue", *_dotted([[Phrase(leg.refusal)] for leg in request.legs if leg.refusal])),
        fact("Approved" if is_repriced else "Reduced to", *_dotted([_as_approved(leg) for leg in changed])),
        fact(
            "Decided by",
            ", ".join(request.approved_by) or (request.decided_by or "").removeprefix("operator:"),
        ),
        fact("Note" if was_approved else "Reason", request.reason or ""),
    ]
    return [each for each in facts if each.sentence]


def story_facts(story: Story) -> list[Fact]:
    """What it was warned of, what came of it, and what it has made."""
    warned = [fact("Warned", Phrase(warning.text, "warn")) for warning in story.warned]
    return [*warned, *outcome_facts(story.request), *([_made(story, story.made)] if story.made else [])]


def signed_facts(story: Story) -> list[Fact]:
    """The figures of the ticket that an operator last said yes to, from what they signed."""
    signed = [Signed.model_validate(each.data["signed"]) for each in story.entries if "signed" in each.data]
    actions = [Statement.model_validate_json(each.statement).action for each in signed]
    decisions = [action for action in actions if isinstance(action, Decision)]
    if not decisions:
        return []
    facts = []
    for leg, shown in zip(story.request.legs, decisions[-1].shown, strict=True):
        parts = [f"mark {usd_price(shown.mark)}"]
        if shown.fill_price is not None:
            parts.append(f"would fill at {usd_price(shown.fill_price)}")
        if leg.terms.action == "buy" and leg.instrument.kind in ("event", "spot"):
            parts.insert(0, f"could lose {usd(shown.loss_usd)}")
        facts.append(fact("Ticket", *_dotted([[Phrase(part)] for part in parts])))
    return facts


def step(entry: Entry) -> str:
    """A journal entry's kind: "approved", "order canceled"."""
    return entry.kind.removeprefix("request.").replace(".", " ").replace("_", " ")


def fill_trade(fill: FillView) -> Sentence:
    return fill.instrument.trade(fill.action, fill.count, fill.side, fill.price)


def fill_kind(fill: FillView) -> Phrase:
    if fill.tag != "normal":
        return Phrase(fill.tag, "warn")
    return Phrase("maker" if fill.is_maker else "taker", "muted")


def _as_approved(leg: LegView) -> Sentence:
    terms = leg.approved_terms
    return leg.instrument.trade(terms.action, terms.count, terms.side, terms.limit_price)


def _made(story: Story, made: Made) -> Fact:
    """Such as "+$0.37 so far · +$1.00 on 100 still held · fees $0.63"."""
    net, unrealised = made.net_range, made.unrealised_range
    is_exact = net.low_usd == net.high_usd
    total = profit(net.low_usd) if is_exact else Phrase(net.text(signed=True))
    [unit, *other_units] = {leg.instrument.unit for leg in story.request.legs}
    held = in_units(made.held_count, unit) if unit and not other_units else quantity(made.held_count)
    parts = [f"{unrealised.text(signed=True)} on {held} still held"] * bool(made.held_count)
    if made.realised_usd or not made.held_count:
        parts.append(f"{usd(made.realised_usd, signed=True)} realised")
    parts.append(f"fees {usd(made.fees_usd)}" if made.fees_usd >= 0 else f"rebates {usd(-made.fees_usd)}")
    if any(fill.instrument.kind == "perp" for fill in story.fills):
        parts.append("before funding")
    return fact("Made", total, " so far" * bool(made.held_count), DOT, *_dotted([[Phrase(p)] for p in parts]))


def _dotted(sentences: list[Sentence]) -> Sentence:
    return [phrase for each in sentences for phrase in (DOT, *each)][1:]
