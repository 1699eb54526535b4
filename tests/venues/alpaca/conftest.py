import pytest

from tests.support.rig import ManualClock
from tests.venues.alpaca.harness import connected
from tests.venues.alpaca.rig import serving
from tests.venues.alpaca.stand_in import StandIn
from tests.venues.alpaca.timeline import MONDAY_MORNING_NS


@pytest.fixture
async def alpaca():
    """The stand-in, with $10,000, half an hour after the open."""
    async with StandIn(ManualClock(MONDAY_MORNING_NS)) as stand_in:
        yield stand_in


@pytest.fixture
def broker(alpaca):
    return alpaca.broker


@pytest.fixture
async def harness(alpaca, tmp_path):
    async with connected(alpaca, tmp_path) as harness:
        yield harness


@pytest.fixture
async def rig(alpaca, tmp_path):
    async with serving(alpaca, tmp_path) as rig:
        yield rig
