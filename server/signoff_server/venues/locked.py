"""The venue of an account whose key is still sealed."""

from typing import Any, NoReturn

from signoff_server.venues.protocol import HasOutcomeTokens, Venue
from signoff_shared.api.keys import LOCKED
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


class LockedVenue:
    """It refuses every call. It has the abilities of `adapter`, so an agent's tools stay the same."""

    def __init__(self, adapter: Venue) -> None:
        for name in (name for name in dir(adapter) if not name.startswith("_")):
            member = getattr(adapter, name)
            if callable(member) or isinstance(member, int):  # a number may be part of an ability
                setattr(self, name, _refuse if callable(member) else member)
        self.capabilities, self.close = adapter.capabilities, adapter.close
        if isinstance(adapter, HasOutcomeTokens):
            self.pin_outcomes = adapter.pin_outcomes  # it calls no venue, and is done again at unlock


async def _refuse(*arguments: Any, **named: Any) -> NoReturn:
    hint = "Nothing was sent. Try again once it is unlocked."
    raise Refusal(Code.VENUE_UNAVAILABLE, LOCKED, hint=hint, reason="locked")
