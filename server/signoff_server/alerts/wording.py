"""What an alert says. It holds no agent or venue text at all, since each service renders text its own way."""

from collections import defaultdict
from dataclasses import dataclass

from signoff_shared.api.views import RequestView
from signoff_shared.clock import span
from signoff_shared.journal import Entry
from signoff_shared.money import usd
from signoff_shared.text import trader_name

# The topics, gravest first, by the kind of journal entry behind each.
EXPIRING, STORE_DOWN, STILL_LOCKED = "request.expiring", "store.down", "account.still_locked"
TOPICS = {
    "halt": "halt",
    STORE_DOWN: "store failing",
    STILL_LOCKED: "account locked",
    "server.stopping": "orders unguarded",
    "stop.failed": "stop could not close",
    "stop.blocked": "stop cannot fire",
    "stop.fired": "stop fired",
    "deadman.fired": "dead-man fired",
    "request.unknown": "outcome unknown",
    EXPIRING: "about to expire",
    "request.pending": "waiting",
    "limit.near": "near a limit",
}
MOST_LINES_PER_TOPIC = 3


@dataclass(frozen=True)
class Notice:
    kind: str
    line: str


def about_request(kind: str, request: RequestView, now_ns: int) -> Notice:
    orders = "; ".join(leg.terms.headline(leg.instrument.kind) for leg in request.legs[:2])
    who = trader_name(request.agent)
    return Notice(
        kind,
        f"#{request.pending_id} {who} on {request.account} ({request.mode.upper()}): {orders}, "
        f"{usd(request.notional_usd)}. {span(request.expires_at_ns - now_ns)} left.",
    )


def about_entry(entry: Entry) -> Notice:
    if entry.kind == "request.unknown":  # its summary may quote a venue, as may a stop's
        who = trader_name(entry.agent)
        line = f"#{entry.request_id} of {who} on {entry.account} may or may not have been placed."
        return Notice(entry.kind, line)
    if entry.kind.startswith("stop."):
        return Notice(
            entry.kind, f"Stop {entry.data['stop_id']} on {entry.account}, for {entry.data['count']}."
        )
    return Notice(entry.kind, entry.summary)


def merge(notices: list[Notice]) -> tuple[str, str]:
    """One title and body, however many there are."""
    lines = defaultdict(list)
    for notice in notices:
        lines[notice.kind].append(notice.line)
    titles, body = [], []
    for kind, topic in TOPICS.items():
        if count := len(lines[kind]):
            titles.append(topic if count == 1 else f"{topic} ({count})")
            body += [f"{topic.capitalize()}: {line}" for line in lines[kind][-MOST_LINES_PER_TOPIC:]]
            if count > MOST_LINES_PER_TOPIC:
                body.append(f"{topic.capitalize()}: {count - MOST_LINES_PER_TOPIC} more.")
    return f"Signoff: {', '.join(titles)}", "\n".join([*body, "Open the console to act."])
