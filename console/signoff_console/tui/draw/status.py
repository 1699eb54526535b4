"""The top of every screen: the desk's state in one line, and below it whatever is wrong, until it is not."""

from collections.abc import Iterator

from rich.text import Text

from signoff_console.tui.draw import words
from signoff_console.tui.draw.lines import dotted, first_of, line, spread, wrap
from signoff_console.tui.station import Station
from signoff_shared import VERSION
from signoff_shared.api.views import AgentView, Overview
from signoff_shared.clock import span, utc
from signoff_shared.orders import State
from signoff_shared.text import counted


def draw_status(station: Station, width: int) -> Text:
    feed, overview = station.feed, station.feed.overview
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
    clock = line((f"{utc(feed.now_ns):%H:%M:%S} UTC  ", "muted"), link)
    return spread(left, clock if left.cell_len + clock.cell_len + 2 <= width else link, width)


def draw_alerts(station: Station, width: int, most_lines: int) -> list[Text]:
    alerts = list(_alerts(station))
    each = max(min(most_lines // max(len(alerts), 1), 3), 1)
    lines = [
        text
        for label, role, cause in alerts
        for text in wrap(
            line((cause, role)), width - 1, each, line(" ", (f" {label} ", f"{role}.badge"), " ")
        )
    ]
    return first_of(lines, most_lines, "more alerts; enlarge the terminal to see them")


def left_open(overview: Overview, agent: str) -> list[str]:
    """What an agent holds, such as "40 YES FED-MAR"."""
    return [
        f"{words.holding(held.instrument, held.side, holder.count)} {held.instrument.symbol[:40]}"
        for held in overview.positions
        for holder in held.holders
        if holder.agent == agent and holder.count
    ]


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


def _alerts(station: Station) -> Iterator[tuple[str, str, str]]:
    """Each one's label, role and words, the most urgent first."""
    feed, overview, key = station.feed, station.feed.overview, station.keymap.shown
    if feed.problem:
        age = f"Figures are {span(feed.now_ns - overview.now_ns)} old; approving is off. " if overview else ""
        yield "NOT CONNECTED", "bad", f"{age}{words.refused(feed.problem)} Retrying."
    if feed.session and feed.session.version != VERSION:
        versions = f"The server is {feed.session.version[:20]} and this console {VERSION}"
        yield "VERSION", "warn", f"{versions}, so a ticket may leave something out. Restart the older one."
    if overview is None:
        return
    if locked := station.locked_accounts:
        yield (
            "LOCKED",
            "bad",
            f"{key('lock')} unlocks {', '.join(locked)}. Until then no order there is sent or canceled.",
        )
    if stuck := [order for order in overview.orders if order.cancel_reason]:
        why = next((f" {order.cancel_problem}" for order in stuck if order.cancel_problem), "")
        numbers = ", ".join(str(order.order_id) for order in stuck[:5]) + "…" * (len(stuck) > 5)
        yield (
            "NOT CANCELED",
            "bad",
            f"{counted(len(stuck), 'order')} may still fill ({numbers}). Retrying.{why}",
        )
    if unknown := [request for request in overview.in_flight if request.state is State.UNKNOWN]:
        numbers = ", ".join(f"#{request.pending_id}" for request in unknown[:5]) + "…" * (len(unknown) > 5)
        yield (
            "UNKNOWN",
            "bad",
            f"{numbers} may have been placed. Asking the venue; {key('orders')} shows Orders.",
        )
    if overview.store_problem:
        yield "STORE", "bad", overview.store_problem
    if halts := overview.halts:
        if station.unresolved:
            yield "UNCHECKED", "bad", " ".join(station.unresolved)
        for level, label, role in (("halted", "HALTED", "bad"), ("reduce_only", "REDUCE-ONLY", "warn")):
            causes = [
                f"{halt.scope.label}, by {halt.by.removeprefix('operator:')}"
                + f": {halt.reason}" * bool(halt.reason)
                for halt in halts
                if halt.level == level
            ]
            if causes:
                yield label, role, f"{key('resume')} resumes · {'; '.join(causes)}"
    fired = [agent.name for agent in overview.agents if agent.deadman.tripped and not agent.revoked]
    if exposed := [
        f"{name} left open {', '.join(held)}" for name in fired if (held := left_open(overview, name))
    ]:
        clears = "This clears when the agent arms its dead-man again, or holds nothing."
        yield "DEAD-MAN FIRED", "warn", f"{'; '.join(exposed)}. {clears}"
    if down := [account for account in overview.accounts if account.problem and account.name not in locked]:
        causes = [
            f"{each.name}, last read {words.ago(each.as_of_ns, feed.now_ns)}: {each.problem}" for each in down
        ]
        yield "VENUE DOWN", "warn", "; ".join(causes)
    if unexplained := [f"{each.name}: {text}" for each in overview.accounts for text in each.differences]:
        yield "UNEXPLAINED", "warn", " ".join(unexplained)
