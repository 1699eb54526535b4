"""What the server remembers of an account's stops and flattens."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from signoff_server.core.stops import Trigger
from signoff_shared.exits import PositionId, Protection


@dataclass
class StopWatch:
    protections: dict[str, list[Protection]] = field(default_factory=dict)  # armed, by the market's ref
    read_at_ns: dict[str, int] = field(default_factory=dict)  # when each of those markets last had its turn
    hits: dict[int, tuple[Trigger, int]] = field(default_factory=dict)  # by stop: a reading to be confirmed
    fired_on_ns: dict[int, int] = field(default_factory=dict)  # by stop: the reading on which it last fired
    obstacles: dict[int, str] = field(default_factory=dict)  # by stop: why it was hit and could not fire


@dataclass
class Flattening:
    """A flatten that is under way on one account."""

    signed_seq: int
    tries: Counter[PositionId] = field(default_factory=Counter)  # that fell short
    sent: int = 0
    last_outcomes: dict[PositionId, str] = field(default_factory=dict)
    closed: set[PositionId] = field(default_factory=set)
    left: list[str] = field(default_factory=list)  # what the last round left open, and why
    has_ended: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
