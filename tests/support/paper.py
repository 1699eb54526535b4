"""A frozen paper account as it opens. Simulating its month of history takes a fifth of a short test."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff_server.venues.paper import PaperSettings, PaperVenue


@cache
def frozen_paper_file(now_ns, *traded):
    """Its bytes, with the public trades of the markets in `traded` written out."""

    async def write(path):
        venue = PaperVenue(path, PaperSettings(venue="paper", moves=False), lambda: now_ns)
        for market_ref in traded:
            await venue.trades(market_ref, limit=1, cursor=None)
        await venue.close()

    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:  # this thread's loop may be running
        thread.submit(asyncio.run, write(Path(folder) / "paper.db")).result()
        return (Path(folder) / "paper.db").read_bytes()
