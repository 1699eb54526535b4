"""The calls that the paper and shadow venues both answer from their blotters."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from decimal import Decimal

from signoff_server.core.records import Fill, Position, Settlement, VenueOrder
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.protocol import Accepted, Prepared, Refused
from signoff_shared.api.actions import PaperFault
from signoff_shared.money import ZERO


class SimulatedVenue(ABC):
    @abstractmethod
    def _open(self, *, even_if_down: bool = False) -> AbstractContextManager[Blotter]:
        """One transaction, kept wholly or not at all. Nothing may await inside it."""

    async def _caught_up(self) -> AbstractContextManager[Blotter]:
        """As `_open`, for a read that must first learn what the market has done to the account."""
        return self._open()

    @abstractmethod
    async def decrease(
        self, order_ref: str, market_ref: str, resting_count: Decimal
    ) -> VenueOrder | None: ...

    async def cancel(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self.decrease(order_ref, market_ref, ZERO)

    async def positions(self) -> list[Position]:
        with await self._caught_up() as blotter:
            return blotter.positions()

    async def fills(self, since_ns: int) -> list[Fill]:
        with await self._caught_up() as blotter:
            return blotter.file.fills.since(since_ns)

    async def settlements(self, since_ns: int) -> list[Settlement]:
        with await self._caught_up() as blotter:
            return blotter.file.settlements.since(since_ns)

    async def open_orders(self) -> list[VenueOrder]:
        with await self._caught_up() as blotter:
            return [
                blotter.report(each) for seq, each in blotter.resting.items() if not blotter.is_withheld(seq)
            ]

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        with await self._caught_up() as blotter:
            order = blotter.file.order(order_ref)
            return blotter.report(order) if order and not blotter.is_withheld(order.seq) else None

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        with self._open() as blotter:
            return blotter.find(prepared.identity)

    async def set_fault(self, fault: PaperFault) -> None:
        with self._open(even_if_down=True) as blotter:
            if fault != blotter.state.fault:
                blotter.state.fault, blotter.state.fault_seq = fault, blotter.state.next_seq()
