"""The exchange's log of executed actions: the evidence of what became of an order whose receipt was lost."""

from dataclasses import dataclass
from typing import Any, Literal

from signoff_server.venues.nord import messages
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.rows import LogRow
from signoff_server.venues.remote.lenient import Rows
from signoff_shared.clock import ns_of

WINDOW = 49  # new actions in one read, which is of 50 if `from` counts
WINDOWS_A_SEARCH = 10  # the desk gives a look-up a few seconds
# The engine runs an action only within 60 s of the action's timestamp. So once it has run one stamped
# over 120 s after ours, its own clock is past the last moment for ours. Ten more are for safety.
OUTLIVED_AFTER_S = 130


@dataclass(frozen=True)
class Logged:
    action_id: int
    at_ns: int
    action: Any  # None: it could not be decoded


class ActionLog:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._searched_to: dict[bytes, int] = {}  # a restart only repeats a search

    async def entry(self, action_id: int) -> Logged | None:
        return (await self._after(action_id - 1, action_id)).get(action_id)

    async def search(self, framed: bytes, after_id: int) -> Logged | Literal["never ran"] | None:
        """Go on from where the last search stopped, and never past a missing or unreadable action."""
        sent = messages.read_action(framed)
        too_late_s = sent.current_timestamp + OUTLIVED_AFTER_S
        last_id = await self._api.last_action_id()
        for _ in range(WINDOWS_A_SEARCH):
            done_id = self._searched_to.get(framed, after_id)
            if done_id >= last_id:
                break
            to_id = min(done_id + WINDOW, last_id)
            window = await self._after(done_id, to_id)
            if ours := next((each for each in window.values() if _is_same_order(each.action, sent)), None):
                return ours
            for action_id in range(done_id + 1, to_id + 1):
                action = window[action_id].action if action_id in window else None
                if action is None:
                    return None
                # Only a trader's action counts: the engine does not check an oracle's timestamp.
                if action.WhichOneof("kind") and action.current_timestamp > too_late_s:
                    return "never ran"
                self._searched_to[framed] = action_id
        return None

    async def _after(self, after_id: int, to_id: int) -> dict[int, Logged]:
        """`from` is exclusive in Nord's spec and inclusive in its MCP server. This works with either."""
        span: dict[str, Any] = {"from": max(after_id, 0), "to": to_id}
        return {
            row.action_id: Logged(row.action_id, ns_of(row.physical_time), messages.read_action(row.payload))
            for row in await self._api.get(Rows[LogRow], "/action", **span)
        }


def _is_same_order(logged: Any, sent: Any) -> bool:
    """Not by its hash: Nord's spec has the signature logged too, and its MCP server has it left out."""
    names = ("session_id", "client_order_id")
    return logged is not None and all(
        getattr(logged.place_order, name) == getattr(sent.place_order, name) for name in names
    )
