"""The stand-in's time: New York's calendar, and things that happen later by the injected clock."""

import heapq
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from signoff_shared.clock import SECOND_NS

NEW_YORK = ZoneInfo("America/New_York")
HOLIDAYS = {
    date.fromisoformat(day)
    for day in (
        *("2026-01-01", "2026-01-19", "2026-02-16", "2026-04-03", "2026-05-25", "2026-06-19", "2026-07-03"),
        *("2026-09-07", "2026-11-26", "2026-12-25", "2027-01-01", "2027-01-18"),
    )
}
EARLY_CLOSES = {date(2026, 11, 27), date(2026, 12, 24)}


def new_york(text):
    """`new_york("2026-03-02 16:00")`, in nanoseconds."""
    return int(datetime.fromisoformat(text).replace(tzinfo=NEW_YORK).timestamp()) * SECOND_NS


MONDAY_MORNING_NS = new_york("2026-03-02 10:00")


def local(at_ns):
    return datetime.fromtimestamp(at_ns // SECOND_NS, NEW_YORK)


def stamp(at_ns, places=9, zone=UTC):
    """RFC 3339, with the fraction's last zeros left off, as Go writes it."""
    if at_ns is None:
        return None
    text = datetime.fromtimestamp(at_ns // SECOND_NS, zone).isoformat().replace("+00:00", "Z")
    return text[:19] + f".{at_ns % SECOND_NS:09}"[: places + 1].rstrip("0").rstrip(".") + text[19:]


def parse_ns(text):
    """RFC 3339 or a bare day."""
    moment = datetime.fromisoformat(text if "T" in text else f"{text}T00:00:00Z")
    if moment.tzinfo is None:
        raise ValueError(f"{text} has no zone")
    return int(moment.replace(microsecond=0).timestamp()) * SECOND_NS + moment.microsecond * 1000


def is_trading_day(day):
    return day.weekday() < 5 and day not in HOLIDAYS


def trading_days(first):
    return filter(is_trading_day, (first + timedelta(days) for days in count()))


def session(day, is_extended=False):
    """When a trading day opens and closes."""
    closes = time((13 if day in EARLY_CLOSES else 16) + 4 * is_extended)
    return new_york(f"{day} {time(4) if is_extended else time(9, 30)}"), new_york(f"{day} {closes}")


def next_session(at_ns, is_extended=False):
    """The one under way, or else the one to come."""
    sessions = (session(day, is_extended) for day in trading_days(local(at_ns).date()))
    return next(each for each in sessions if at_ns < each[1])


def is_open(at_ns, is_extended=False):
    return next_session(at_ns, is_extended)[0] <= at_ns


class Timeline:
    """However far the clock jumps, what fell due on the way happens in order, each thing at its own time."""

    def __init__(self, clock):
        self.clock, self._due, self._order, self._running_ns = clock, [], count(), None

    def at(self, at_ns, happen):
        heapq.heappush(self._due, (at_ns, next(self._order), happen))

    def after(self, seconds, happen):
        if seconds:
            self.at(self.now_ns() + round(seconds * SECOND_NS), happen)
        else:
            happen()

    def now_ns(self):
        """Asking the time brings the world up to it."""
        if self._running_ns is not None:
            return self._running_ns
        now_ns = self.clock()
        while self._due and self._due[0][0] <= now_ns:
            self._running_ns, _, happen = heapq.heappop(self._due)
            try:
                happen()
            finally:
                self._running_ns = None
        return now_ns


class History:
    """A value as it has been, for reads that lag."""

    def __init__(self):
        self._versions = []

    def add(self, at_ns, value):
        self._versions.append((at_ns, value))

    def as_of(self, at_ns):
        return next((value for since_ns, value in reversed(self._versions) if since_ns <= at_ns), None)
