"""The kiosk keeps Signoff's contract for venues, over a line that can go down or lose a reply."""

import time
from decimal import Decimal

import pytest
from signoff_kiosk.adapter import Kiosk
from signoff_kiosk.dealer import Dealer

from signoff_venue.testing import Harness, VenueContract


class FaultyDealer(Dealer):
    fault = None
    received = 0

    def trade(self, *order):
        self.trades()  # which raises while it is down
        self.received += 1
        trade = super().trade(*order)
        if self.fault == "drops replies":
            raise TimeoutError
        return trade

    def trades(self):
        if self.fault == "down":
            raise ConnectionRefusedError
        return super().trades()

    def close(self):
        """An exchange outlives the adapters that call it."""


class KioskHarness(Harness):
    market_ref = "RAIN"
    selling_price, crossing_price, resting_price = Decimal("0.60"), Decimal("0.62"), None

    def __init__(self, dealer):
        self.dealer, self.venue = dealer, Kiosk(dealer, time.time_ns)

    def now_ns(self):
        return time.time_ns()

    async def received(self):
        return self.dealer.received

    async def drop_next_reply(self):
        self.dealer.fault = "drops replies"

    async def go_down(self):
        self.dealer.fault = "down"

    async def catch_up(self):
        self.dealer.fault = None

    async def restart(self):
        await self.venue.close()
        self.venue = Kiosk(self.dealer, time.time_ns)


class TestKiosk(VenueContract):
    @pytest.fixture
    def harness(self, tmp_path):
        dealer = FaultyDealer(tmp_path / "kiosk.db", Decimal(1000), time.time_ns)
        yield KioskHarness(dealer)
        Dealer.close(dealer)
