"""Only here does the stand-in offer `get_request`, without which a lost reply is never found."""

import pytest

from signoff_venue.testing import VenueContract

pytestmark = pytest.mark.asyncio(loop_scope="module")


class TestSphinx(VenueContract):
    @pytest.fixture(autouse=True)
    def _with_a_look_up(self, harness):
        harness.relay.offers_get_request = True
