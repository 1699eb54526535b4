"""How soon a stop's order follows the book that fires it."""

import asyncio
import os
import tempfile
import time

from benchmarks.measuring import ROOMY, an_order, serving, stage_and_place
from benchmarks.reactions import report_p99
from signoff_console.client import OperatorClient
from signoff_shared.api.drafts import ProtectDraft
from signoff_shared.clock import MILLISECOND_NS
from tests.support.bare_agent import BareAgent
from tests.venues.kalshi.listings import Listing
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback

SAMPLES, TOGETHER = int(os.environ.get("SIGNOFF_BENCHMARK_STOPS", "100")), 8
HIGH, LOW = ("0.61", "0.63"), ("0.48", "0.50")


class TimedKalshi:
    """It notes when it first answers with a fallen book, and when each order arrives."""

    def __init__(self):
        self.stand_in = StandIn(time.time_ns, cash_usd=10**6)
        self.listings = [Listing(f"KXSTOP-{n}-A", "Simulated", "A", *HIGH) for n in range(TOGETHER)]
        self.stand_in.exchange.list(*self.listings)
        self.quoted_at_ns, self.orders_at_ns = None, asyncio.Queue()

    async def __call__(self, scope, receive, send):
        if scope["method"] == "POST":
            self.orders_at_ns.put_nowait(time.time_ns())

        async def answer(message):
            if "/orderbook" in scope["path"] and LOW[0].encode() in message.get("body", b""):
                self.quoted_at_ns = self.quoted_at_ns or time.time_ns()
            await send(message)

        await self.stand_in(scope, receive, answer)


async def fire(kalshi, server, agent, operator, listings):
    """Buys and protects each. Returns the times from the first fallen book to each stop's order."""
    for listing in listings:
        listing.bid, listing.ask = HIGH
    await asyncio.sleep(1)  # Signoff keeps a book that long
    for listing in listings:
        await stage_and_place(agent, await an_order(agent, listing.ticker, count=20, price_pips=6500))
        await kalshi.orders_at_ns.get()
    await asyncio.sleep(1)
    for listing in listings:
        plan = await operator.plan(ProtectDraft(market=listing.ticker, stop_price="0.50"))
        await server.act(plan.action)
    if len(listings) > 1:  # else the books that were read just now would fall a whole reading after the rest
        await asyncio.sleep(4)
    kalshi.quoted_at_ns = None
    for listing in listings:
        listing.bid, listing.ask = LOW
    async with asyncio.timeout(30):
        return [await kalshi.orders_at_ns.get() - kalshi.quoted_at_ns for _ in listings]


async def run():
    kalshi = TimedKalshi()
    with tempfile.TemporaryDirectory() as folder:
        async with (
            Loopback(kalshi) as venue,
            serving(kalshi.stand_in.config(venue.url, folder)) as server,
            BareAgent(server.url, await server.add_agent("holder", approval="auto", **ROOMY)) as agent,
            OperatorClient(server.url, server.identity.token) as operator,
        ):
            await asyncio.sleep(5)  # after a start, a stop waits out Kalshi's read lag
            parts = kalshi, server, agent, operator
            times_ns = [(await fire(*parts, kalshi.listings[:1]))[0] for _ in range(SAMPLES)]
            report_p99("a book that hits a stop → its order at the venue", times_ns, 150)
            times_ms = [each // MILLISECOND_NS for each in await fire(*parts, kalshi.listings)]
            print(f"     {TOGETHER} stops hit at once: from {times_ms[0]} to {times_ms[-1]} ms", flush=True)
            await asyncio.sleep(1)  # for the stand-in to answer the last
