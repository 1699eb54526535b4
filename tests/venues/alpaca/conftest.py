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


@pytest.fixture(autouse=True)
def no_idle_pauses(request, monkeypatch):
    """While the clock stands still, a close's pauses would show it nothing new."""
    if "time_passes" not in request.fixturenames:
        monkeypatch.setattr("signoff_server.desk.exits.close_outcome._BROKER_PAUSES_S", (0,))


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
