"""When to call the operator back to the terminal: the bell, the window's title, and news worth a line."""

from collections.abc import Collection

from signoff_shared.api.views import RequestView
from signoff_shared.clock import MINUTE_NS

EXPIRING_NS = MINUTE_NS

# Journal entries that are told at once, whichever screen is open. The "bad" ones also ring.
NEWS_ROLES = {
    "deadman.fired": "bad",
    "request.unknown": "bad",
    "position.gap": "bad",
    "stop.failed": "bad",
    "stop.blocked": "bad",
    "corporate_action": "warn",
    "stop.fired": "warn",
    "flatten.ended": "warn",
    "request.refused": "warn",
    "request.expired": "warn",
    "limit.near": "warn",
    "order.filled": "good",
    "venue.up": "good",
}


class Attention:
    def __init__(self) -> None:
        self._waiting: set[int] = set()
        self._expiring: set[int] = set()

    @property
    def title(self) -> str:
        expiring = f", {len(self._expiring)} expiring" if self._expiring else ""
        return f"({len(self._waiting)} waiting{expiring}) Signoff" if self._waiting else "Signoff"

    def is_news(self, waiting: Collection[RequestView], now_ns: int) -> bool:
        """Whether, since the last call, an order has arrived or has come near its expiry."""
        ids = {request.pending_id for request in waiting}
        expiring = {r.pending_id for r in waiting if r.expires_at_ns - now_ns <= EXPIRING_NS}
        is_news = bool(ids - self._waiting or expiring - self._expiring)
        self._waiting, self._expiring = ids, expiring
        return is_news
