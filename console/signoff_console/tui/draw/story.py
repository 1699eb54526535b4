"""One request, from proposal to fills."""

import json

from rich.text import Text

from signoff_console.tui.draw import words
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import BLANK, dotted, fit, heading, labelled, line, worded, wrap
from signoff_console.tui.draw.ticket import rationale
from signoff_shared import story as wording
from signoff_shared.api.sentences import Fact
from signoff_shared.api.views import FillView, RequestView, Story
from signoff_shared.clock import local_time
from signoff_shared.journal import Entry
from signoff_shared.money import usd

_KIND_ROLES = {
    "good": (
        "request.approved",
        "request.accepted",
        "order.filled",
        "fill",
        "settlement",
        "resume",
        "venue.up",
    ),
    "warn": (
        "request.expired",
        "request.voided",
        "request.rejected",
        "limit.near",
        "order.outside",
        "order.written_off",
        "position.paid_out",
        "stop.fired",
        "flatten.started",
    ),
    "bad": (
        "request.refused",
        "request.unknown",
        "deadman.fired",
        "halt",
        "position.gap",
        "venue.down",
        "stop.failed",
        "stop.blocked",
    ),
}


def entry_kind(entry: Entry) -> Text:
    role = next((role for role, kinds in _KIND_ROLES.items() if entry.kind in kinds), "muted")
    return line((wording.step(entry), role))


def draw_entry(entry: Entry, width: int) -> list[Text]:
    facts = {
        "When": local_time(entry.at_ns, "%Y-%m-%d %H:%M:%S"),
        "What": entry.kind,
        "By": entry.actor,
        "Summary": entry.summary,
        "Data": json.dumps(entry.data, ensure_ascii=False),
        "Hash": entry.hash,
    }
    return [
        text
        for label, fact in facts.items()
        for text in labelled(label, line(fact, most_chars=20_000), width, 1000)
    ]


def draw_outcome(request: RequestView, width: int, most_lines: int) -> list[Text]:
    return _terms_and_facts(request, wording.outcome_facts(request), width, most_lines)


def _terms_and_facts(request: RequestView, facts: list[Fact], width: int, most_lines: int) -> list[Text]:
    legs = request.legs
    told = [text for fact in facts for text in labelled(fact.label, worded(fact.sentence), width, most_lines)]
    asked = []
    for leg in legs:
        headline = worded(leg.headline(leg.terms.count))
        asked += wrap(dotted([headline, words.leg_state(leg)]) if len(legs) > 1 else headline, width)
        asked += wrap(line(leg.instrument.symbol, ": ", leg.instrument.title), width, most_lines)
    return told + asked if len(legs) > 1 else asked + told  # a long batch must not hide its outcome


def draw_story(story: Story, now_ns: int, width: int) -> list[Text]:
    lines = [*_terms_and_facts(story.request, wording.story_facts(story), width, 30), BLANK]
    lines.append(heading(line(("Journal", "text.strong")), BLANK, width))
    kind_width = max((len(entry_kind(entry)) for entry in story.entries), default=0) + 2
    for entry in story.entries:
        lead = line((words.moment(entry.at_ns, now_ns), "muted"), "  ", fit(entry_kind(entry), kind_width))
        lines += wrap(line(entry.summary, (f"  {entry.actor}", "muted")), width, 4, lead)
    if story.fills:
        columns: list[Column[FillView]] = [
            Column("at", lambda fill: (words.moment(fill.at_ns, now_ns), "muted")),
            Column("fill", lambda fill: worded(wording.fill_trade(fill))),
            Column("fee", lambda fill: usd(fill.fee_usd), right=True),
            Column("realised", lambda fill: words.profit(fill.realised_usd), right=True),
            Column("as", lambda fill: worded([wording.fill_kind(fill)])),
        ]
        lines += [
            BLANK,
            heading(line(("Fills", "text.strong")), BLANK, width),
            *grid(columns, story.fills, width),
        ]
        if any(fill.tag == "reversal" for fill in story.fills):
            lines += wrap(line((wording.REVERSAL, "warn")), width)
    return [*lines, BLANK, *rationale(story.request, width, 1000)]
