import gc
from decimal import Decimal

import pytest

from signoff_console import identity


@pytest.fixture(autouse=True)
def _rare_collections():
    """As in `run_console`. It saves a good part of these tests' time."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    yield
    gc.set_threshold(*usual)


@pytest.fixture(autouse=True)
def _cheap_passphrases(monkeypatch):
    cipher = identity._cipher
    monkeypatch.setattr(identity, "_cipher", lambda passphrase, salt, cost: cipher(passphrase, salt, 16))


@pytest.fixture
async def scout(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.queries.ticket.CHART_BARS", 3)  # simulating six hours is slow
    return await rig.add_agent("scout", max_order_usd=Decimal(1000), max_daily_usd=Decimal(10_000))


@pytest.fixture
def sent(rig):
    """The count of each order that reached the venue, in order."""
    return lambda: [order.terms.count for order in rig.received()]
