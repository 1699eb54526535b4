"""New York hours: 09:30 to 16:00 on weekdays. The simulation keeps no holidays."""

from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from signoff_server.core.market import Hours
from signoff_shared.clock import SECOND_NS, utc

_ZONE = "America/New_York"
_OPENS, _SHUTS = time(9, 30), time(16)
_SATURDAY = 5


def coming_days(at_ns: int) -> tuple[Hours, ...]:
    """The trading days of the week that starts on this day in New York."""
    return _week_from(_day_of(at_ns))


def trading_day(at_ns: int) -> Hours:
    """The one that is under way, or else the next."""
    return next(day for day in coming_days(at_ns) if at_ns < day.shuts_at_ns)


def is_shut(at_ns: int) -> bool:
    return at_ns < trading_day(at_ns).opens_at_ns


def last_open_ns(at_ns: int) -> int:
    """This moment if the market is open, and else the one when it shut."""
    days = _week_from(_day_of(at_ns) - timedelta(days=6))
    return max(min(at_ns, day.shuts_at_ns) for day in days if day.opens_at_ns <= at_ns)


def _day_of(at_ns: int) -> date:
    return utc(at_ns).astimezone(ZoneInfo(_ZONE)).date()


@lru_cache(maxsize=64)
def _week_from(first: date) -> tuple[Hours, ...]:
    days = (first + timedelta(days=ahead) for ahead in range(7))
    return tuple(Hours(_ns(day, _OPENS), _ns(day, _SHUTS)) for day in days if day.weekday() < _SATURDAY)


def _ns(day: date, at: time) -> int:
    return int(datetime.combine(day, at, ZoneInfo(_ZONE)).timestamp()) * SECOND_NS
