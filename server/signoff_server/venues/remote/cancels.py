"""What the venues' batches of cancels share."""

from collections.abc import Awaitable

from signoff_server.core.records import VenueOrder
from signoff_server.venues.protocol import CancelAnswer
from signoff_shared.errors import Refusal


async def answer_of(cancel: Awaitable[VenueOrder | None]) -> CancelAnswer:
    """One order's failure is its own, and not its batch's."""
    try:
        return await cancel
    except Refusal as refusal:
        return refusal
