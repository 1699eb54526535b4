"""The orders that have been seen. Sphinx lists only those that rest, and only what is left of each."""

import logging
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from signoff_server.core.records import VenueOrder
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private

log = logging.getLogger(__name__)

_ENDED_KEPT = 200
_ORDERS = TypeAdapter(list[VenueOrder])


class SeenOrders:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            orders = _ORDERS.validate_json(path.read_bytes()) if path.exists() else []
        except (OSError, ValidationError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is damaged"
            hint = "Move it away. Orders that still rest at Sphinx will be found again."
            raise Refusal(Code.BAD_SETUP, f"{path} cannot be read: {why}.", hint=hint) from None
        self._orders = {order.ref: order for order in orders}

    def get(self, order_ref: str) -> VenueOrder | None:
        return self._orders.get(order_ref)

    def keep(self, *orders: VenueOrder) -> None:
        """A full disk must not lose a reply or stop a cancel, so memory comes first."""
        if not (changed := [order for order in orders if order != self.get(order.ref)]):
            return
        for order in changed:
            self._orders.pop(order.ref, None)
            self._orders[order.ref] = order
        for ref in [ref for ref, order in self._orders.items() if order.status != "open"][:-_ENDED_KEPT]:
            del self._orders[ref]
        try:
            write_private(self._path, _ORDERS.dump_json(list(self._orders.values())).decode())
        except OSError as error:
            log.warning("%s cannot be written: %s", self._path, error.strerror)
