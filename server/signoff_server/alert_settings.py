"""The [alerts] table of config.toml: where alerts go, which are sent, when, and how much they say."""

import re
from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, SecretStr

from signoff_shared.clock import local
from signoff_shared.text import did_you_mean
from signoff_shared.typed import Typed

Kind = Literal[
    "waiting", "fill", "settlement", "split", "move", "limit", "venue", "summary",
    "stop", "flatten", "liquidation", "loss", "halt", "deadman", "unknown", "locked", "server", "phone",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)
# Money is at risk, and perhaps only an operator can act.
URGENT: frozenset[Kind] = frozenset(KINDS[KINDS.index("stop") :])

_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d)(?::00)?)?\s*(?:([ap])\.?m\.?)?", re.ASCII)


@dataclass(frozen=True)
class Hours:
    """A stretch of each day in the local zone, which may cross midnight."""

    start: time
    end: time

    def include(self, at_ns: int) -> bool:
        now = local(at_ns).time()
        return self.start <= now < self.end if self.start < self.end else not self.end <= now < self.start

    def __str__(self) -> str:
        return f"{self.start:%H:%M} to {self.end:%H:%M}"


def _kinds(typed: object) -> frozenset[Kind]:
    if not isinstance(typed, list | str) or not all(isinstance(each, str) for each in typed):
        raise ValueError('write a list, like ["fill", "move"]')
    spellings = {spelling: kind for kind in KINDS for spelling in (kind, f"{kind}s")}
    text = typed if isinstance(typed, str) else " ".join(typed)
    words = [word for word in re.split(r"[\s,;]+", text.lower().replace("-", "")) if word not in ("", "none")]
    if unknown := [word for word in words if word not in spellings]:
        raise ValueError(f"the kinds are {', '.join(KINDS)}.{did_you_mean(unknown[0], KINDS)}".rstrip("."))
    return frozenset(spellings[word] for word in words)


def _time_of_day(typed: object) -> time:
    if isinstance(typed, float):  # TOML has read 17.30 as 17.3
        raise ValueError('put it in quotes, like "17:30"')
    if not (match := _TIME.fullmatch(str(typed).strip().lower())):
        raise ValueError('write a time like "18:00" or "6pm"')
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or (not 1 <= hour <= 12 if half else (hour, minute) > (24, 0)):
        raise ValueError('there is no such time. Write it like "18:00" or "6pm"')
    if not (half or match[2]) and hour <= 12:
        raise ValueError('that may be morning or evening. Write it like "06:00", "18:00" or "6pm"')
    return time(hour % 12 + 12 * (half == "p") if half else hour % 24, minute)


def _hours(typed: object) -> Hours | None:
    text = "-".join(map(str, typed)) if isinstance(typed, list) else str(typed)
    if (text := text.strip().lower()) in ("", "none", "off", "false"):
        return None
    ends = re.split(r"\s*(?:[-–—]|to)\s*", text)
    if len(ends) != 2 or not all(map(_TIME.fullmatch, ends)):
        raise ValueError('write it like "22:00-07:00" or "10pm-7am"')
    if "m" in ends[1] and "m" not in ends[0] and re.match(r"([1-9]|1[0-2])\b", ends[0]):
        raise ValueError('its start may be morning or evening. Write it like "22:00-07:00" or "10pm-7am"')
    if re.fullmatch(r"(1[3-9]|2[0-4])-\d\d?", "-".join(ends)):  # as in 22-7, which can mean only one thing
        ends[1] += ":00"
    start, end = map(_time_of_day, ends)
    if start == end:
        raise ValueError("it ends when it starts. Give two different times, or leave it out")
    return Hours(start, end)


class Alerts(Typed):
    urls: list[SecretStr] = []  # Apprise addresses, which hold secrets
    mute: Annotated[frozenset[Kind], BeforeValidator(_kinds)] = frozenset()
    quiet_hours: Annotated[Hours | None, BeforeValidator(_hours)] = None
    wake_for: Annotated[frozenset[Kind], BeforeValidator(_kinds)] = frozenset()  # besides the urgent ones
    amounts: Annotated[bool, Field(strict=True)] = True
    markets: Annotated[bool, Field(strict=True)] = True
    summary_at: Annotated[time, BeforeValidator(_time_of_day)] = time(18)
    # A move is large when it is both of these. On an event contract, a percent is a cent.
    move_usd: Annotated[Decimal, Field(ge=0, le=10**12)] = Decimal(20)
    move_percent: Annotated[Decimal, Field(ge=1, le=100)] = Decimal(5)

    def is_held(self, kind: Kind, now_ns: int) -> bool:
        """Whether quiet hours keep it back for now."""
        may_wait = kind not in URGENT and kind not in self.wake_for
        return may_wait and self.quiet_hours is not None and self.quiet_hours.include(now_ns)
