"""Put notices into the words that every channel sends. Only here is it decided what leaves the machine."""

import json
from collections import Counter
from dataclasses import dataclass

from signoff_server.alert_settings import URGENT
from signoff_server.alerts.notices import Notice, Topic
from signoff_server.config import Config
from signoff_shared.clock import HOUR_NS, MINUTE_NS, local_time, span

MOST_TITLE_CHARS = 50  # some services cut a title at 60, and one that is sent in parts gets a number
MOST_LINES = 5  # of a topic; the rest are counted
MOST_URGENT_LINES = 20
_LATE_NS = 6 * MINUTE_NS


@dataclass(frozen=True)
class Message:
    title: str  # it holds no agent or venue text
    lines: list[str]
    link: str | None = None  # to the phone's page, if there is one
    tag: str = "test"  # on a phone, it takes the place of an earlier message with the same
    is_urgent: bool = True
    lasts_ns: int = 24 * HOUR_NS  # after that it is not worth delivering


def most_lines(topic: Topic) -> int:
    return MOST_URGENT_LINES if topic.value.kind in URGENT else MOST_LINES


def in_parts(lines: list[str], most_bytes: int) -> list[list[str]]:
    """Whole lines, so that each part fits in that many bytes of JSON."""
    parts: list[list[str]] = []
    for line in lines:
        if parts and len(json.dumps([*parts[-1], line], ensure_ascii=False).encode()) <= most_bytes:
            parts[-1].append(line)
        else:
            parts.append([line])
    return parts


def compose(notices: list[Notice], config: Config, now_ns: int) -> Message:
    """One message, however many there are."""
    by_topic = {topic: found for topic in Topic if (found := [n for n in notices if n.topic is topic])}
    counts = Counter({topic: sum(1 + each.earlier for each in found) for topic, found in by_topic.items()})
    lines = []
    for topic, found in by_topic.items():
        lead, shown = f"{topic.value.label.capitalize()}: ", found[-most_lines(topic) :]
        for each in shown:
            lines += (lead + _sentence(each, config, now_ns)).split("\n")
        if more := counts[topic] - len(shown):
            lines.append(f"{lead}{more:,} more.")

    first = next(iter(by_topic))
    waiting = [each for each in notices if each.expires_at_ns is not None]
    [lead_notice, *others] = waiting or by_topic[first]
    ticket = None if others else lead_notice.request_id
    link = None
    if config.phone:
        path = "/" if waiting else first.value.path
        link = config.phone.url + path if ticket is None else config.phone.ticket_url(ticket)
    ends_ns = [each.expires_at_ns or now_ns + Message.lasts_ns for each in notices]
    return Message(
        title=_title(counts),
        lines=lines,
        link=link,
        tag=f"request-{ticket}" if waiting and ticket else f"{first.name.lower()}-{now_ns}",
        is_urgent=bool(waiting) or first.value.kind in URGENT,
        lasts_ns=max(*ends_ns, now_ns) - now_ns,
    )


def _title(counts: Counter[Topic]) -> str:
    labels = [topic.value.label + f" ({count:,})" * (count > 1) for topic, count in counts.items()]
    title = f"Signoff: {', '.join(labels)}"
    while len(title) > MOST_TITLE_CHARS and len(labels) > 1:
        labels.pop()
        title = f"Signoff: {', '.join(labels)} and more"
    return title


def _sentence(notice: Notice, config: Config, now_ns: int) -> str:
    may_leave = {"amounts": config.alerts.amounts, "markets": config.alerts.markets}
    text = "".join(
        word if isinstance(word, str) else word.text * all(may_leave[each] for each in word.holds)
        for word in (notice.trades.words if notice.trades else notice.words)
    )
    if notice.expires_at_ns is not None:
        return f"{text} {span(notice.expires_at_ns - now_ns)} left."
    if now_ns - notice.at_ns >= _LATE_NS:
        return f"({local_time(notice.at_ns, '%a %H:%M')}) {text}"
    return text
