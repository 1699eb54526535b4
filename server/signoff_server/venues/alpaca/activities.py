"""The account's list of activities: its fills, and the rows for all else that moves cash or a position."""

import datetime
from decimal import Decimal
from typing import Literal, TypeVar

from pydantic import AwareDatetime, BaseModel

from signoff_server.venues.alpaca.api import Api, timestamp
from signoff_server.venues.alpaca.hours import NEW_YORK
from signoff_server.venues.remote.lenient import OrNone
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import DAY_NS, MINUTE_NS, SECOND_NS, Clock, ns_of

ROW_LAG_NS = 7 * DAY_NS  # a row has been seen to show 32 hours after it was made, and weekends add to that
DIVIDENDS = ("DIV", "DIVCGL", "DIVCGS", "DIVFT", "DIVNRA", "DIVROC", "DIVTW", "DIVTXEX", "CGD")
INTEREST = ("INT", "INTNRA", "INTTW")
CHARGES = ("FEE", "DIVFEE", "PTC", "PTR")
CASH_MOVES = ("CSD", "CSW", "JNL", "JNLC", "ACATC")
ASSET_MOVES = ("OCT", "JNLS", "ACATS", "FOPT")
OPTION_EVENTS = ("OPEXP", "OPEXC", "OPASN", "OPTRD")
CORPORATE_ACTIONS = ("SPLIT", "NC", "MA", "SPIN", "REORG")
# CFEE is left out. Each coin fill has one, which only repeats, a day late, what cash or the position showed.
_TYPES = (*DIVIDENDS, *INTEREST, *CHARGES, *CASH_MOVES, *ASSET_MOVES, *OPTION_EVENTS, *CORPORATE_ACTIONS)
_PAGE_SIZE = 100
_ROWS_KEEP_NS = 15 * SECOND_NS


class Listed(BaseModel):
    id: str


class FillRow(Listed):
    order_id: str
    symbol: str
    side: Literal["buy", "sell", "sell_short"]
    qty: Decimal
    price: Decimal
    transaction_time: AwareDatetime

    @property
    def at_ns(self) -> int:
        return ns_of(self.transaction_time)


class Row(Listed):
    """Any activity but a fill."""

    activity_type: str
    activity_sub_type: OrNone[str] = None
    status: OrNone[str] = None
    date: OrNone[datetime.datetime] = None  # a bare day, though the spec says a time
    created_at: OrNone[AwareDatetime] = None
    net_amount: OrNone[Decimal] = None
    symbol: OrNone[str] = None
    qty: OrNone[Decimal] = None
    group_id: OrNone[str] = None
    description: OrNone[str] = None

    @property
    def at_ns(self) -> int:
        """When it was made, since its `date` may be that of a later settlement. 0: it has no time."""
        if self.created_at:
            return ns_of(self.created_at)
        return new_york_ns(self.date.date(), 0) if self.date else 0

    @property
    def is_canceled(self) -> bool:
        return self.status == "canceled"


T = TypeVar("T", bound=Listed)


def new_york_ns(day: datetime.date, hour: int) -> int:
    return ns_of(datetime.datetime.combine(day, datetime.time(hour), NEW_YORK))


class Activities:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._host, self._clock = api.trading, clock
        self._rows: list[Row] = []
        self._rows_since_ns = self._rows_read_at_ns = 0
        self._asked_at_ns: dict[int, int] = {}  # by `since_ns`, so that one read serves all who ask

    async def fills(self, since_ns: int, until_ns: int | None = None) -> list[FillRow]:
        """Oldest first."""
        until = None if until_ns is None else timestamp(until_ns)
        rows = await self._read(list[FillRow], "FILL", since_ns, until)
        return sorted((row for row in rows if row.at_ns >= since_ns), key=lambda row: (row.at_ns, row.id))

    async def recent(self, since_ns: int, *, fresh: bool = False) -> list[Row]:
        """The other rows. All are read again each time, since a late one sorts behind those already read."""
        now_ns = self._clock()
        lately = {since: at_ns for since, at_ns in self._asked_at_ns.items() if now_ns - at_ns < MINUTE_NS}
        self._asked_at_ns = lately | {since_ns: now_ns}
        if fresh or since_ns < self._rows_since_ns or not 0 <= now_ns - self._rows_read_at_ns < _ROWS_KEEP_NS:
            first_ns = min(self._asked_at_ns)
            self._rows = await self._read(list[Row], ",".join(_TYPES), first_ns)
            self._rows_since_ns, self._rows_read_at_ns = first_ns, now_ns
        return [row for row in self._rows if row.at_ns >= since_ns]

    async def _read(
        self, reply: type[list[T]], types: str, since_ns: int, until: str | None = None
    ) -> list[T]:
        async def read(token: str | None) -> list[T]:
            return await self._host.read(
                reply,
                "/v2/account/activities",
                activity_types=types,
                after=timestamp(since_ns - SECOND_NS),
                until=until,
                direction="asc",
                page_size=_PAGE_SIZE,
                page_token=token,
            )

        found = pages(
            "Alpaca's activities", read, lambda page: page[-1].id if page[_PAGE_SIZE - 1 :] else None
        )
        return [row async for page in found for row in page]
