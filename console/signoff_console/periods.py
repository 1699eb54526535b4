"""Days, months and years as people type them, and the moments at which local days begin."""

import re
from calendar import monthrange
from datetime import date, datetime, time, timedelta

from signoff_shared.clock import ns_of

DAY_FORMS = "2026-03-31, 2026-03, 2026, today, yesterday, or 7d for seven days ago"

_EARLIEST, _LATEST = date(1970, 1, 2), date(2200, 1, 1)  # any zone can convert these, and they fit 64 bits


def days_of(typed: str, today: date) -> tuple[date, date]:
    """The first and the last day of what was typed. Raises ValueError, with the reason."""
    word = typed.strip().lower()
    if word in ("today", "yesterday"):
        return (day := today - timedelta(word == "yesterday")), day
    if ago := re.fullmatch(r"(\d{1,4}) ?d(?:ays?)?", word):
        return (day := today - timedelta(int(ago[1]))), day
    parts = re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", word)
    if not parts:  # 03/04/2026 could be either month
        raise ValueError(f"{typed!r} does not name one day, month or year. Write {DAY_FORMS}.")
    year, month, of_month = parts.groups()
    try:
        first = date(int(year), int(month or 1), int(of_month or 1))
    except ValueError as error:
        raise ValueError(f"{typed!r} is not a date: {error}.") from None
    last_month = int(month or 12)
    return first, first if of_month else date(first.year, last_month, monthrange(first.year, last_month)[1])


def start_ns(day: date | None) -> int:
    """Local midnight. With no day, the beginning of time."""
    if day is None or day < _EARLIEST:
        return 0
    return ns_of(datetime.combine(min(day, _LATEST), time()).astimezone())


def end_ns(day: date) -> int:
    """The first moment of the next day."""
    return start_ns(min(day, _LATEST) + timedelta(1))
