"""Time as integer nanoseconds since the epoch. Whatever needs the time is handed a `Clock`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], int]

MILLISECOND_NS = 1_000_000
SECOND_NS = 1_000 * MILLISECOND_NS
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS


def utc(at_ns: int) -> datetime:
    return datetime.fromtimestamp(at_ns // SECOND_NS, UTC)


def local(at_ns: int) -> datetime:
    """In this machine's time zone, which `%Z` names."""
    return utc(at_ns).astimezone()


def local_moment(at_ns: int) -> str:
    """Such as "Mon 13 Apr 2026 18:00 EDT"."""
    return "{0:%a} {0.day} {0:%b %Y %H:%M %Z}".format(local(at_ns))


def ns_of(at: datetime) -> int:
    return (at - utc(0)) // timedelta(microseconds=1) * 1000


def utc_day(at_ns: int) -> str:
    return utc(at_ns).date().isoformat()


def day_start_ns(at_ns: int) -> int:
    return at_ns - at_ns % DAY_NS


def span(length_ns: int) -> str:
    """A rough length of time in words: "45 s", "12 min", "3 h", "9 days"."""
    for unit_ns, unit in ((DAY_NS, "days"), (HOUR_NS, "h"), (MINUTE_NS, "min")):
        if length_ns >= 2 * unit_ns:
            return f"{length_ns // unit_ns} {unit}"
    return f"{max(length_ns, 0) // SECOND_NS} s"


def minutes_seconds(length_ns: int) -> str:
    minutes, seconds = divmod(max(length_ns, 0) // SECOND_NS, 60)
    return f"{minutes:02}:{seconds:02}"
