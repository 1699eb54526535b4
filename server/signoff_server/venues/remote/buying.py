"""Polymarket sizes a buy that cannot rest in cash, so a better price gets more shares than were approved.

Only a buy that can rest is held to its count. So an IOC buy goes as one, and what it leaves is cancelled.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from signoff_server.core.intent import no_fok_buy
from signoff_server.core.records import VenueOrder
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms

_CANCEL_WAITS_S = 3


def held_to_count(terms: Terms, now_s: int) -> Terms:
    """The terms to send. An IOC buy gets the soonest expiry, which ends it if Signoff dies first."""
    if terms.action == "sell" or terms.tif == "gtc":
        return terms
    if terms.tif == "fok":
        raise no_fok_buy()
    return terms.model_copy(update={"tif": "gtc", "good_till_s": now_s})


async def try_briefly(cancel: Awaitable[VenueOrder | None]) -> VenueOrder | None:
    """A cancel that fails must not cost the order's answer. The desk tries again."""
    with suppress(Refusal, TimeoutError, ValueError):
        async with asyncio.timeout(_CANCEL_WAITS_S):
            return await cancel
    return None
