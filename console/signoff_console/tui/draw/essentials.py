"""What must be on the screen for an approval to count. Agent and venue text cannot push any of it away."""

from rich.text import Text

from signoff_console.tui.draw.lines import BLANK, dotted, fit, line, spread, worded, wrap
from signoff_shared.api.sentences import Sentence
from signoff_shared.api.ticket import LegTicket, Ticket, loss, total
from signoff_shared.api.views import InstrumentView, RequestView


def essentials(ticket: Ticket, width: int, name_lines: int = 1, gap: int = 0) -> list[Text]:
    space, alarms = [BLANK] * gap, _alarms(ticket, width)
    if ticket.batch:
        listed = [text for place in range(len(ticket.legs)) for text in _batched(ticket, place, width)]
        return [*wrap(worded(total(ticket.legs)), width), *alarms, *space, *listed]
    [leg], [words] = ticket.request.legs, ticket.legs
    named = order(words.headline, leg.instrument, width, name_lines)
    return [*named, *space, *stakes(words, width), *space * bool(alarms), *alarms]


def order(headline: Sentence, instrument: InstrumentView, width: int, name_lines: int) -> list[Text]:
    *first, last = wrap(worded(headline), width)
    note = dotted([("simulated" * instrument.simulated, "muted"), (instrument.symbol, "muted")])
    # Cut short, the titles of one event's markets look alike, so the symbol cannot give way.
    has_room = last.cell_len + note.cell_len < width
    named = [spread(last, note, width)] if has_room else [last, *wrap(note, width, 3)]
    return [*first, *named, *wrap(line(instrument.title), width, name_lines)]


def stakes(words: LegTicket, width: int) -> list[Text]:
    return [text for stake in words.stakes for text in wrap(worded(stake), width)]


def warnings(source: Ticket | RequestView, width: int) -> list[Text]:
    lead = line(("! ", "warn.strong"))
    return [
        text for warning in source.warnings for text in wrap(line((warning.text, "warn")), width, lead=lead)
    ]


def _batched(ticket: Ticket, place: int, width: int) -> list[Text]:
    *headline, name = order(ticket.legs[place].headline, ticket.request.legs[place].instrument, width, 1)
    stake = line("can lose " * (not ticket.legs[place].is_exit), worded(loss([ticket.legs[place]])))
    return [*headline, fit(line("  ", stake, (" · ", "muted"), name), width)]


def _alarms(ticket: Ticket, width: int) -> list[Text]:
    lines = warnings(ticket, width)
    if ticket.blocker:
        lines[:0] = wrap(line((ticket.blocker.error, "bad")), width, 2, line(("Blocked: ", "bad.strong")))
    return lines + wrap(worded(ticket.approvals), width) * bool(ticket.approvals)
