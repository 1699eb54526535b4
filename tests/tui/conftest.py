from decimal import Decimal

import pytest


@pytest.fixture
async def scout(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.queries.ticket.CHART_BARS", 3)  # simulating six hours is slow
    return await rig.add_agent("scout", max_order_usd=Decimal(1000), max_daily_usd=Decimal(10_000))


@pytest.fixture
def sent(rig):
    """The count of each order that reached the venue, in order."""
    return lambda: [order.terms.count for order in rig.received()]
