"""When the US stock market is open: its regular session, with holidays and early closes."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from signoff_server.core.market import Hours
from signoff_server.venues.alpaca import replies
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.alpaca.assets import Kept
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import HOUR_NS, MINUTE_NS, Clock, ns_of, utc

NEW_YORK = ZoneInfo("America/New_York")
_READ_AHEAD, _DAYS_GIVEN = timedelta(days=30), 7


class Calendar:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self._days = Kept(self._read_days, HOUR_NS, clock)
        self._shuts_at = Cache[int](clock, MINUTE_NS, most=1)

    async def days(self) -> tuple[Hours, ...]:
        """Today's, if it is a trading day, and the next few."""
        midnight_ns = ns_of(self._today())
        return tuple(day for day in await self._days.get() if day.shuts_at_ns > midnight_ns)[:_DAYS_GIVEN]

    async def open_until_ns(self) -> int | None:
        """By Alpaca's own clock, put into this machine's time, which may be wrong. `None`: it is shut."""
        if (shuts_at_ns := self._shuts_at.get("today")) and self._clock() < shuts_at_ns:
            return shuts_at_ns
        asked_at_ns = self._clock()
        now = await self._api.trading.read(replies.MarketClock, "/v2/clock")
        shuts_at_ns = asked_at_ns + ns_of(now.next_close) - ns_of(now.timestamp)
        return self._shuts_at.put("today", shuts_at_ns) if now.is_open else None

    def _today(self) -> datetime:
        return utc(self._clock()).astimezone(NEW_YORK).replace(hour=0, minute=0, second=0)

    async def _read_days(self) -> list[Hours]:
        today = self._today().date()
        days = await self._api.trading.read(
            list[replies.Day], "/v2/calendar", start=str(today), end=str(today + _READ_AHEAD)
        )
        return [
            Hours(*(ns_of(datetime.combine(day.date, at, NEW_YORK)) for at in (day.open, day.close)))
            for day in sorted(days, key=lambda day: day.date)
        ]
