"""A request as lines of text: what Signoff computed comes first, and the agent's words last."""

from signoff_console.cli.output import BAD, QUIET, STRONG, WARNING, say
from signoff_shared.api.sentences import Fact, read
from signoff_shared.api.ticket import Ticket, total
from signoff_shared.api.views import InstrumentView, LegView, OrderView, RequestView
from signoff_shared.clock import minutes_seconds
from signoff_shared.money import usd, usd_price
from signoff_shared.orders import Mode
from signoff_shared.text import clip, counted, trader_name
from signoff_shared.wording import purpose

# Short enough that no agent or venue can push the figures off a small screen. A real symbol is always whole.
_SYMBOL_CHARS, _TITLE_CHARS, _RATIONALE_CHARS = 150, 200, 240


def symbol(instrument: InstrumentView) -> str:
    return clip(instrument.symbol, _SYMBOL_CHARS)


def describe_order(order: OrderView) -> str:
    trade = order.instrument.trade(order.action, order.resting_count, order.side, order.limit_price)
    return f"{read(trade, 0)} on {symbol(order.instrument)}" + (
        f", which {order.waits}" if order.waits else ""
    )


def describe_request(request: RequestView) -> str:
    return "; ".join(
        f"{leg.approved_terms.headline(leg.instrument)} on {symbol(leg.instrument)}" for leg in request.legs
    )


def _headline(leg: LegView) -> str:
    return leg.terms.headline(leg.instrument)


def _mode_style(mode: Mode) -> str:
    return BAD if mode == "live" else STRONG


def _show_title(request: RequestView, now_ns: int) -> None:
    left = minutes_seconds(request.expires_at_ns - now_ns)
    say(f"#{request.pending_id}  {request.mode.upper()}  {left} left", _mode_style(request.mode))


def show_waiting(request: RequestView, now_ns: int) -> None:
    _show_title(request, now_ns)
    for leg in request.legs:
        say(_headline(leg), STRONG, lead="  ", hang="    ")
        say(symbol(leg.instrument), lead="  on ")
    say(f"{usd(request.notional_usd)}, by {trader_name(request.agent)} on {request.account}", lead="  ")
    if request.approved_by:
        say(f"Approved so far by {', '.join(request.approved_by)}", lead="  ")
    for warning in request.warnings:
        say(warning.text, WARNING, lead="  ! ")


def show_ticket(ticket: Ticket) -> None:
    request, now_ns = ticket.request, ticket.now_ns
    if ticket.draft:
        say(f"{request.mode.upper()}  your {purpose(request) or 'own order'}", _mode_style(request.mode))
    else:
        _show_title(request, now_ns)
    simulated = ", simulated" if any(leg.instrument.simulated for leg in request.legs) else ""
    say(f"By {trader_name(request.agent)} on {request.account}{simulated}")
    for leg, words in zip(request.legs, ticket.legs, strict=True):
        say()
        say(read(words.headline, now_ns), STRONG, hang="  ")
        say(symbol(leg.instrument), lead="on ")
        say(clip(leg.instrument.title, _TITLE_CHARS), lead="   ")
        for stake in words.stakes:
            say(read(stake, now_ns), STRONG, hang="  ")
        _show_facts([*words.replaces, *words.facts, *words.context], now_ns)
        if words.bids or words.asks:
            bid, ask = (usd_price(side[0].price) if side else "none" for side in (words.bids, words.asks))
            say(f"Book: bid {bid}, ask {ask}", hang="  ")
    if ticket.batch or ticket.limits or ticket.if_down or ticket.approvals:
        say()
    if ticket.batch:
        say(read(total(ticket.legs), now_ns), STRONG, hang="  ")
    _show_facts([*ticket.batch, *(use.fact for use in ticket.limits), *ticket.if_down], now_ns)
    if ticket.approvals:
        say(read(ticket.approvals, now_ns), hang="  ")
    say()
    for warning in ticket.warnings:
        say(f"{warning.text} ({warning.name})", WARNING, lead="! ")
    if not ticket.warnings:
        say("No warnings.")
    _show_facts([ticket.record] * (not ticket.draft), now_ns)
    show_rationale(request)


def show_request(request: RequestView) -> None:
    """The terms as they were asked, of a request that no longer has a live ticket."""
    say(f"#{request.pending_id}  {request.mode.upper()}  {request.state.value}", _mode_style(request.mode))
    simulated = ", simulated" if any(leg.instrument.simulated for leg in request.legs) else ""
    say(f"{usd(request.notional_usd)}, by {trader_name(request.agent)} on {request.account}{simulated}")
    for leg in request.legs:
        say()
        say(_headline(leg) + f": {leg.state.value}" * (len(request.legs) > 1), STRONG, hang="  ")
        say(symbol(leg.instrument), lead="on ")
        say(clip(leg.instrument.title, _TITLE_CHARS), lead="   ")


def show_rationale(request: RequestView, most_chars: int = _RATIONALE_CHARS) -> None:
    if request.rationale:
        say("The agent's own words, unchecked:", QUIET)
        say(clip(request.rationale, most_chars), lead="> ", hang="> ")


def show_stakes(ticket: Ticket) -> None:
    """The gist again, beside the question, since a phone may have scrolled the rest away."""
    mode = ticket.request.mode
    say()
    for leg, words in zip(ticket.request.legs, ticket.legs, strict=True):
        say(f"{mode.upper()}: {read(words.headline, ticket.now_ns)}", _mode_style(mode), hang="  ")
        say(symbol(leg.instrument), lead="on ")
        say(clip(leg.instrument.title, _TITLE_CHARS // 2), lead="   ")
        say(read(words.stakes[0], ticket.now_ns), STRONG, hang="  ")
    if ticket.warnings:
        names = ", ".join(warning.name for warning in ticket.warnings)
        say(f"{counted(len(ticket.warnings), 'warning')}: {names}", WARNING, lead="! ")


def _show_facts(facts: list[Fact], now_ns: int) -> None:
    for fact in facts:
        say(f"{fact.label}: {read(fact.sentence, now_ns)}", hang="  ")
