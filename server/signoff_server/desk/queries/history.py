"""What has happened: the journal, equity over time and the report."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from math import ceil

from signoff_server.desk.context.desk import Desk
from signoff_server.store import account_values, journal, statements
from signoff_shared.api.scores import MarketRow, TradeRow
from signoff_shared.api.views import JournalPage, Point, Pulse, ReportRow
from signoff_shared.journal import Entry

PULSE_EVERY_S = 1
_FOLLOW_PAGE = 200
_MOST_EQUITY_POINTS = 300


async def get_journal(
    desk: Desk,
    *,
    after: int | None = None,
    before: int | None = None,
    search: str = "",
    kinds: Sequence[str] = (),
    oldest_first: bool = True,
    limit: int,
) -> JournalPage:
    found = await (desk.store.scan if search else desk.store.read)(
        lambda tx: journal.entries(
            tx,
            after=after,
            before=before,
            search=search,
            kinds=kinds,
            oldest_first=oldest_first,
            limit=limit + 1,
        )
    )
    return JournalPage(entries=found[:limit], has_more=len(found) > limit)


async def count_entries(desk: Desk, after: int) -> dict[str, int]:
    return await desk.store.scan(lambda tx: journal.counts_by_kind(tx, after))


async def follow(desk: Desk, after: int) -> AsyncIterator[Entry | Pulse]:
    """Every entry after a sequence number, and a pulse each second, until the server stops.

    It reads from the store at its reader's pace, so a reader that stalls holds nothing up.
    """
    loop = asyncio.get_running_loop()
    pulse_at = loop.time()
    with desk.events.watch() as wakeup:
        while not desk.stopping.is_set():
            if loop.time() >= pulse_at:
                pulse_at = loop.time() + PULSE_EVERY_S
                yield Pulse(now_ns=desk.clock(), head=desk.events.head)
            page = (
                await get_journal(desk, after=after, limit=_FOLLOW_PAGE)
                if desk.events.head.seq > after
                else None
            )
            if page and page.entries:
                for entry in page.entries:
                    yield entry
                after = page.entries[-1].seq
            else:
                await wakeup.wait(pulse_at - loop.time())


async def get_equity(desk: Desk, account_name: str) -> list[Point]:
    """Oldest first, thinned out, and ending with the latest reading."""
    account = desk.account(account_name)
    rows = await desk.store.read(lambda tx: account_values.equity_readings(tx, account.name))
    points = [
        Point(at_ns=at_ns, value=value)
        for at_ns, value in rows[:: ceil(len(rows) / _MOST_EQUITY_POINTS) or 1]
    ]
    latest = account.snapshot
    equity_usd = latest.equity.exact if latest else None
    if latest and equity_usd is not None and (not points or latest.as_of_ns > points[-1].at_ns):
        points.append(Point(at_ns=latest.as_of_ns, value=equity_usd))
    return points


async def get_report(desk: Desk, since_ns: int, until_ns: int) -> list[ReportRow]:
    """From `since_ns`, and up to but not including `until_ns`."""
    return await desk.store.scan(lambda tx: statements.by_agent(tx, since_ns, until_ns))


async def get_report_by_market(desk: Desk, since_ns: int, until_ns: int) -> list[MarketRow]:
    return await desk.store.scan(lambda tx: statements.by_market(tx, since_ns, until_ns))


async def get_report_by_trade(desk: Desk, since_ns: int, until_ns: int) -> list[TradeRow]:
    return await desk.store.scan(lambda tx: statements.by_trade(tx, since_ns, until_ns))
