"""What one channel is still owed, and when the next of it may go."""

from collections.abc import Collection, Mapping

from signoff_server.alert_settings import URGENT, Alerts
from signoff_server.alerts.messages import most_lines
from signoff_server.alerts.notices import Notice, Topic
from signoff_shared.clock import DAY_NS, MINUTE_NS, SECOND_NS
from signoff_shared.orders import State

GAP_NS = 30 * SECOND_NS
URGENT_GAP_NS = 3 * SECOND_NS  # a halt must not wait behind an ordinary message
LONGEST_RETRY_NS = 15 * MINUTE_NS
GIVE_UP_NS = 3 * DAY_NS
# These come in bursts. The first waits a little for the rest, and then they go out only so often.
_BURSTS = (Topic.FILL, Topic.SETTLEMENT, Topic.MOVE)
BURST_WAIT_NS, BURST_GAP_NS = 10 * SECOND_NS, 5 * MINUTE_NS
_MOST_TICKETS = 3  # on a phone, that many waiting requests are each a notification


class Outbox:
    def __init__(self, settings: Alerts, owed: list[Notice]) -> None:
        self._settings = settings
        self._queued: list[Notice] = []
        self._taken: list[Notice] = []
        self._tried_at_ns = 0
        self._sent_at_ns: dict[Topic, int] = {}
        self._failures = 0  # in a row
        self._has_news = False  # since the last try
        self.add(owed)

    @property
    def owed(self) -> list[Notice]:
        return [*self._taken, *self._queued]

    def add(self, notices: list[Notice]) -> None:
        if not (wanted := [each for each in notices if each.kind not in self._settings.mute]):
            return
        self._has_news = True
        self._queued = _compact([*self._queued, *wanted])

    def follow_requests(self, states: Mapping[int, State]) -> None:
        """A request that was decided needs no alert. One that expired untold is told as missed."""
        kept = []
        for each in self._queued:
            state = states.get(each.request_id or 0, State.PENDING) if each.expires_at_ns else State.PENDING
            if state is State.PENDING:
                kept.append(each)
            elif state is State.EXPIRED:
                missed = {"topic_name": Topic.MISSED.name, "at_ns": each.expires_at_ns, "expires_at_ns": None}
                kept.append(each.model_copy(update=missed))
        if kept != self._queued:
            self._queued = _compact(kept)

    def take(self, now_ns: int, *, joins_topics: bool, is_last: bool = False) -> list[list[Notice]]:
        """What is due, as a list for each message. Say how each went with `sent` or `failed`."""
        if self._taken or not self._queued:
            return []
        topics = self._due_topics(now_ns)
        is_urgent = any(topic.value.kind in URGENT for topic in topics)
        if not topics or (not is_urgent if is_last else self._must_wait(now_ns, is_urgent=is_urgent)):
            return []
        self._tried_at_ns, self._has_news = now_ns, False
        self._taken = [each for each in self._queued if each.topic in topics]
        self._queued = [each for each in self._queued if each.topic not in topics]
        if joins_topics:
            return [list(self._taken)]
        messages: list[list[Notice]] = []
        for topic in topics:
            found = [each for each in self._taken if each.topic is topic]
            are_tickets = found[0].expires_at_ns is not None and len(found) <= _MOST_TICKETS
            messages += [[each] for each in found] if are_tickets else [found]
        return messages

    def sent(self, notices: Collection[Notice]) -> None:
        self._failures = 0
        self._sent_at_ns |= {each.topic: self._tried_at_ns for each in notices}
        self._taken = [each for each in self._taken if each not in notices]

    def failed(self) -> int:
        """Puts back all that was taken and not sent. Returns how many were too old to keep."""
        kept = [each for each in self._taken if self._tried_at_ns - each.at_ns < GIVE_UP_NS]
        given_up = len(self._taken) - len(kept)
        self._failures += 1
        self._queued, self._taken = _compact([*kept, *self._queued]), []
        return given_up

    def _due_topics(self, now_ns: int) -> list[Topic]:
        oldest_ns = {each.topic: each.at_ns for each in reversed(self._queued)}

        def is_gathering(topic: Topic) -> bool:
            if topic is Topic.FILL and Topic.REVERSAL in oldest_ns:
                return False  # else a fill would be told after it was taken back
            return topic in _BURSTS and (
                abs(now_ns - oldest_ns[topic]) < BURST_WAIT_NS
                or abs(now_ns - self._sent_at_ns.get(topic, 0)) < BURST_GAP_NS
            )

        def is_held(topic: Topic) -> bool:
            return self._settings.is_held(topic.value.kind, now_ns)

        return [
            topic for topic in Topic if topic in oldest_ns and not (is_held(topic) or is_gathering(topic))
        ]

    def _must_wait(self, now_ns: int, *, is_urgent: bool) -> bool:
        gap_ns = URGENT_GAP_NS if is_urgent and not self._failures else GAP_NS
        if self._failures and not self._has_news:
            gap_ns = min(GAP_NS * 2 ** (self._failures - 1), LONGEST_RETRY_NS)
        return abs(now_ns - self._tried_at_ns) < gap_ns


def _compact(notices: list[Notice]) -> list[Notice]:
    """Sum up each subject, and keep only a count of those that no message would show."""
    by_subject: dict[object, Notice] = {}
    for place, each in enumerate(notices):
        before = by_subject.get(subject := each.subject or place)
        if before and before.trades and each.trades:
            each = before.model_copy(update={"trades": before.trades.plus(each.trades)})
        by_subject[subject] = each
    kept = []
    for topic in Topic:
        found = [each for each in by_subject.values() if each.topic is topic]
        # Waiting requests leave one by one, and trades are added to, so those stay whole.
        if (cut := len(found) - most_lines(topic)) > 0 and not (found[0].expires_at_ns or found[0].trades):
            earlier = sum(1 + each.earlier for each in found[:cut]) + found[cut].earlier
            found = [found[cut].model_copy(update={"earlier": earlier}), *found[cut + 1 :]]
        kept += found
    return kept
