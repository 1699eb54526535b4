"""The venue of an account whose key is still sealed."""

from typing import Any, NoReturn

from signoff_server.venues.protocol import Venue
from signoff_shared.api.keys import LOCKED
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


class LockedVenue:
    """It refuses every call. It has the abilities of `adapter`, so an agent's tools stay the same."""

    def __init__(self, adapter: Venue) -> None:
        for name in dir(adapter):
            if not name.startswith("_") and callable(getattr(adapter, name)):
                setattr(self, name, _refuse)
        self.capabilities, self.close = adapter.capabilities, adapter.close
        vars(self).pop("pin_outcomes", None)  # the real adapter is told at unlock


async def _refuse(*arguments: Any, **named: Any) -> NoReturn:
    hint = "Nothing was sent. Try again once it is unlocked."
    raise Refusal(Code.VENUE_UNAVAILABLE, LOCKED, hint=hint, reason="locked")
