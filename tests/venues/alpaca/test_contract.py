import pytest

from signoff_venue.testing import VenueContract
from tests.venues.alpaca.listings import AAPL, BTC


class TestAlpaca(VenueContract):
    @pytest.fixture(params=[AAPL, BTC])
    def harness(self, harness, request):
        harness.trade_in(request.param)
        return harness
