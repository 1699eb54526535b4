"""The top of every screen: the desk's state in one line, and below it whatever is wrong, until it is not."""

from collections.abc import Iterator

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.draw import words
from signoff_console.tui.draw.lines import dotted, first_of, line, spread, worded, wrap
from signoff_shared import VERSION
from signoff_shared.api.views import AgentView, Overview
from signoff_shared.clock import local_time, span

_NEXT_STEPS = {
    "LOCKED": ("lock", "unlocks"),
    "STOP FAILED": ("positions", "shows Positions"),
    "UNKNOWN": ("orders", "shows Orders"),
    **dict.fromkeys(("HALTED", "REDUCE-ONLY"), ("resume", "resumes")),
}


def draw_status(context: Context, width: int) -> Text:
    feed, overview = context.feed, context.feed.overview
    link = line(("● connected ", "good") if feed.is_live else (" OFFLINE ", "bad.badge"))
    name = line((" SIGNOFF ", "text.strong"), " ")
    if overview is None:
        return spread(name, link if feed.problem else line(("connecting… ", "muted")), width)
    left = line(name, words.trading_state(overview.state, as_badge=True))
    for part in (_waiting(overview, feed.now_ns), _deadmen(overview.agents), _modes(overview)):
        if part and left.cell_len + part.cell_len + 2 + link.cell_len < width:
            left = line(left, "  ", part)
    if not feed.is_live:
        left = line((left.plain, "muted"))
    clock = line((local_time(feed.now_ns, "%H:%M:%S") + "  ", "muted"), link)
    return spread(left, clock if left.cell_len + clock.cell_len + 2 <= width else link, width)


def draw_alerts(context: Context, width: int, most_lines: int) -> list[Text]:
    alerts = list(_alerts(context))
    each = max(min(most_lines // max(len(alerts), 1), 3), 1)
    lines = [
        text
        for label, role, cause in alerts
        for text in wrap(cause, width - 1, each, line(" ", (f" {label} ", f"{role}.badge"), " "))
    ]
    return first_of(lines, most_lines, "more alerts; enlarge the terminal to see them")


def _waiting(overview: Overview, now_ns: int) -> Text:
    if not overview.waiting:
        return line(("nothing waiting", "muted"))
    soonest = words.countdown(overview.waiting[0].expires_at_ns, now_ns)
    return line((f"{len(overview.waiting):,} waiting", "warn.strong"), (", next ", "muted"), soonest)


def _deadmen(agents: list[AgentView]) -> Text:
    timers = [agent.deadman for agent in agents if not agent.revoked]
    if fired := sum(timer.tripped for timer in timers):
        return line(("dead-man ", "muted"), (f"{fired} FIRED", "bad.strong"))
    armed = sum(timer.armed for timer in timers)
    return line(("dead-man ", "muted"), f"{armed} armed" if armed else "off")


def _modes(overview: Overview) -> Text:
    if all(account.simulated for account in overview.accounts):
        return line(("simulated markets", "muted"))
    return dotted(map(words.mode_word, sorted({account.mode for account in overview.accounts})))


def _alerts(context: Context) -> Iterator[tuple[str, str, Text]]:
    """Each one's label, role and words, the most urgent first."""
    feed, overview, key = context.feed, context.feed.overview, context.keymap.shown
    if feed.problem:
        age = f"Figures are {span(feed.now_ns - overview.now_ns)} old; approving is off. " if overview else ""
        yield "NOT CONNECTED", "bad", line((f"{age}{words.refused(feed.problem)} Retrying.", "bad"))
    if feed.session and feed.session.version != VERSION:
        versions = f"The server is {feed.session.version[:20]} and this console {VERSION}"
        cause = f"{versions}, so a ticket may leave something out. Restart the older one."
        yield "VERSION", "warn", line((cause, "warn"))
    if overview is None:
        return
    if feed.problem and any(position.stops for position in overview.positions):
        yield (
            "UNWATCHED",
            "bad",
            line(("No stop fires while the server is down. Count none as watched.", "bad")),
        )
    if overview.halts and context.unresolved:
        yield "UNCHECKED", "bad", line((" ".join(context.unresolved), "bad"))
    for alert in overview.alerts:
        # The key comes first, since a long alert is cut at its end.
        step = _NEXT_STEPS.get(alert.label)
        lead = (f"{key(step[0])} {step[1]} · " if step else "", alert.role)
        yield alert.label, alert.role, line(lead, worded(alert.sentence, feed.now_ns, alert.role))
