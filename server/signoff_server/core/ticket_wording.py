"""Puts a ticket's figures into sentences, once for every client."""

from decimal import ROUND_FLOOR

from signoff_shared.api.sentences import DOT, Fact, Phrase, Sentence, profit, sentence
from signoff_shared.api.ticket import (
    AgentRecord,
    LegTicket,
    LegWords,
    LimitUse,
    Ticket,
    TicketFigures,
    total,
)
from signoff_shared.api.views import LegView, OrderView
from signoff_shared.money import CENT, quantity, round_usd, usd, usd_price
from signoff_shared.text import counted

_ARROW = Phrase(" → ", "muted")


def word_ticket(ticket: TicketFigures, replaced: dict[int, OrderView]) -> Ticket:
    """`replaced` has the orders that its legs replace, by id."""
    request, legs = ticket.request, list(zip(ticket.request.legs, ticket.legs, strict=True))
    so_far = ", ".join(request.approved_by) or "nobody"
    needs = Phrase(f"Needs {ticket.approvals_needed} operators. Approved so far by {so_far}.", "accent")
    can_rest = any(leg.terms.tif == "gtc" for leg in request.legs)
    if_down = Fact(label="If down", sentence=sentence(Phrase("Resting orders: ", "muted"), ticket.protection))
    batch = Fact(
        label="Batch", sentence=sentence("Sent one by one: the venue may take some and refuse others.")
    )
    return Ticket(
        **dict(ticket),
        leg_words=[_leg_words(leg, figures, replaced, ticket.now_ns) for leg, figures in legs],
        total=total(ticket.legs),
        approvals=[needs] if ticket.approvals_needed > 1 else [],
        batch=[batch] if len(legs) > 1 else [],
        if_down=[if_down] if can_rest else [],
        limit_words=[_limit(use) for use in ticket.limits],
        record_words=_record(ticket.record),
    )


def _leg_words(leg: LegView, figures: LegTicket, replaced: dict[int, OrderView], now_ns: int) -> LegWords:
    order_id = leg.terms.replaces_order_id
    return LegWords(
        headline=leg.headline(figures.count),
        stakes=_stakes(figures),
        replaces=[] if order_id is None else [_replaces(order_id, replaced.get(order_id))],
        fill=Fact(label="Right now", sentence=_fill(figures)),
        context=[_price(figures), _position(leg, figures, now_ns)],
    )


def _stakes(leg: LegTicket) -> list[Sentence]:
    lost, fee = Phrase(usd(leg.figures.loss_usd), "bad.strong"), usd(leg.fee_usd)
    fees = Phrase(f"fees of up to {fee} included", "muted")
    if (margin := leg.margin) is None:
        won = Phrase(usd(leg.win_usd), "good.strong")
        return [_exit(leg) if leg.is_exit else sentence("Can lose ", lost, DOT, "can win ", won, DOT, fees)]
    is_safe = margin.liquidation_known and margin.liquidation_price is None
    liquidation = (
        "no price liquidates it" if is_safe else f"est. liquidation {usd_price(margin.liquidation_price)}"
    )
    if leg.is_exit:
        return [_exit(leg), sentence(Phrase(f"Fees of up to {fee}", "muted"), DOT, liquidation)]
    move = f" if the price moves {usd_price(margin.adverse_move)} against it, and can lose more"
    posted = Phrase(usd(margin.margin_usd), "text.strong")
    return [sentence("Loses ", lost, move), sentence("Margin ", posted, DOT, liquidation, DOT, fees)]


def _exit(leg: LegTicket) -> Sentence:
    """On an event, what a sale can win is its proceeds at the limit, less the most that fees can take."""
    if leg.win_usd is None:
        return [Phrase("An exit: it only reduces the position", "text.strong")]
    least = usd(leg.win_usd.quantize(CENT, ROUND_FLOOR))
    return [Phrase(f"An exit: if it all fills, it brings in at least {least} after fees", "text.strong")]


def _replaces(order_id: int, old: OrderView | None) -> Fact:
    if old is None or old.status != "open":
        return Fact(label="Replaces", sentence=[Phrase(f"order {order_id}, which no longer rests", "warn")])
    trade = old.instrument.trade(old.action, old.count, old.side, old.limit_price)
    so_far = Phrase(f" · {quantity(old.filled_count)} filled · canceled first", "muted")
    return Fact(label="Replaces", sentence=[*trade, so_far])


def _fill(leg: LegTicket) -> Sentence:
    if (fill := leg.fill_now) is None:
        if leg.quoted_at_ns is None:
            return [Phrase("? There is no book to walk", "warn")]
        return sentence(Phrase("RFQ", "text.strong"), ": no book. It fills at a dealer's quote, or expires")
    filled = Phrase(quantity(fill.count), "text.strong"), f" would fill at {usd_price(fill.average_price)}"
    rest = (("rest", fill.resting_count), ("be canceled", fill.canceled_count))
    others = [f", {quantity(count)} would {verb}" for verb, count in rest if count]
    return sentence(*filled, *others) if fill.count else sentence("none would fill", *others)


def _price(leg: LegTicket) -> Fact:
    then, now = usd_price(leg.mark_when_asked), Phrase(usd_price(leg.figures.mark), "text.strong")
    age = [Phrase("quote ", "muted", since_ns=leg.quoted_at_ns), Phrase(" old", "muted")]
    if leg.quoted_at_ns is None or leg.figures.mark is None:
        age = [Phrase("no quote", "muted")]
    return Fact(label="Price", sentence=sentence(f"{then} when asked", _ARROW, now, " now", DOT, *age))


def _position(leg: LegView, figures: LegTicket, now_ns: int) -> Fact:
    market, side, held = leg.instrument, leg.terms.side, figures.position_before
    before = quantity(held) if market.kind == "event" else market.holding(side, held)
    words = sentence(before, _ARROW, Phrase(market.holding(side, figures.position_after), "text.strong"))
    if figures.is_exit:
        words += [DOT, Phrase("an exit", "good")]
    words += [DOT, Phrase(f"notional {usd(figures.figures.notional_usd)}", "muted")]
    if figures.closes_at_ns is not None and figures.closes_at_ns > now_ns:
        words += [DOT, Phrase("market closes in ", "muted", until_ns=figures.closes_at_ns)]
    return Fact(label="Position", sentence=words)


def _limit(use: LimitUse) -> Fact:
    show = round_usd if use.in_usd else quantity
    before = [] if use.before is None else sentence(show(use.before), _ARROW)  # an order's size has none
    after = Phrase(show(use.after), "text.strong"), Phrase(f" of {show(use.cap)}", "muted")
    return Fact(label=use.label, sentence=[*before, *after])


def _record(record: AgentRecord) -> Fact:
    if not record.requests:
        return Fact(label="Record", sentence=[Phrase("The agent has no decided request yet.", "muted")])
    tallies = (("approved", record.approved), ("rejected", record.rejected), ("expired", record.expired))
    fates = ", ".join(f"{count} {word}" for word, count in tallies if count)
    words = sentence(counted(record.requests, "request"), fates and f": {fates}", DOT)
    if record.usual_notional_usd is not None:
        words += sentence(f"usually {round_usd(record.usual_notional_usd)}", DOT)
    return Fact(
        label="Record", sentence=words + sentence("realised today ", profit(record.realised_today_usd))
    )
