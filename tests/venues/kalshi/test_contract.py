"""Kalshi keeps the contract, through lagging reads and pages of two."""

from signoff_venue.testing import VenueContract


class TestKalshi(VenueContract):
    async def test_a_decrease_leaves_the_rest_resting(self, harness):
        harness.routes.lag_s = 0  # a decrease waits for reads to catch up, and this clock stands still
        await super().test_a_decrease_leaves_the_rest_resting(harness)
