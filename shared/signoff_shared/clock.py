"""Time as integer nanoseconds since the epoch. Whatever needs the time is handed a `Clock`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], int]

MILLISECOND_NS = 1_000_000
SECOND_NS = 1_000 * MILLISECOND_NS
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS
_EPOCH = datetime.fromtimestamp(0, UTC)


def utc(at_ns: int) -> datetime:
    return datetime.fromtimestamp(at_ns // SECOND_NS, UTC)


def local(at_ns: int) -> datetime:
    """In this machine's time zone."""
    return utc(at_ns).astimezone()


def zone_name(at_ns: int) -> str:
    """Of the local zone at that time: "EDT", or "UTC+04" where it has no letters."""
    name = local(at_ns).strftime("%Z")
    return f"UTC{name}" if name.startswith(("+", "-")) else name


def local_time(at_ns: int, form: str = "%H:%M") -> str:
    """Always with its zone, as in "18:00 EDT"."""
    return f"{local(at_ns):{form}} {zone_name(at_ns)}"


def caps_day_end(now_ns: int) -> str:
    """When the UTC day ends, such as "19:00 EST, in 5 h"."""
    end_ns = day_end_ns(now_ns)
    return f"{local_time(end_ns)}, in {span(end_ns - now_ns)}"


def local_moment(at_ns: int) -> str:
    """Such as "Mon 13 Apr 2026 18:00 EDT"."""
    return local_time(at_ns, f"%a {local(at_ns).day} %b %Y %H:%M")


def ns_of(at: datetime) -> int:
    return (at - _EPOCH) // timedelta(microseconds=1) * 1000


def utc_day(at_ns: int) -> str:
    return utc(at_ns).date().isoformat()


def day_start_ns(at_ns: int) -> int:
    return at_ns - at_ns % DAY_NS


def day_end_ns(at_ns: int) -> int:
    return day_start_ns(at_ns) + DAY_NS


def span(length_ns: int) -> str:
    """A rough length of time in words: "45 s", "12 min", "3 h", "9 days"."""
    for unit_ns, unit in ((DAY_NS, "days"), (HOUR_NS, "h"), (MINUTE_NS, "min")):
        if length_ns >= 2 * unit_ns:
            return f"{length_ns // unit_ns} {unit}"
    return f"{max(length_ns, 0) // SECOND_NS} s"


def exact_span(length_s: int) -> str:
    """In the largest unit that divides it: "2 h", "90 min"."""
    unit_s, unit = next(each for each in ((3600, "h"), (60, "min"), (1, "s")) if length_s % each[0] == 0)
    return f"{length_s // unit_s} {unit}"


def minutes_seconds(length_ns: int) -> str:
    minutes, seconds = divmod(max(length_ns, 0) // SECOND_NS, 60)
    return f"{minutes:02}:{seconds:02}"
