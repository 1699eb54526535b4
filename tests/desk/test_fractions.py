"""A count keeps nine decimals from the agent's order to the books."""

from dataclasses import replace
from decimal import Decimal

import pytest

from signoff_server.venues.paper.catalogue import SERIES, market_of

COIN = "SOL-PERP"


@pytest.fixture(autouse=True)
def _traded_in_billionths(monkeypatch):
    monkeypatch.setitem(SERIES, COIN, replace(SERIES[COIN], count_step=Decimal("0.000000001")))
    market_of.cache_clear()
    yield
    market_of.cache_clear()


async def test_nine_decimals_are_capped_approved_booked_and_closed(rig):
    await rig.set_limits(max_position_contracts="0.123456789")
    agent = await rig.add_agent()
    entry = await agent.place("0.123456789", None, symbol=COIN)
    await rig.approve(entry, Decimal("0.123456781"))
    await rig.restart()

    async def held():
        await rig.tick()
        return [position.count for position in (await rig.operator.overview()).positions]

    assert await held() == [Decimal("0.123456781")]
    for count, left in (("0.12345678", [Decimal("0.000000001")]), ("0.000000001", [])):
        await rig.approve(await agent.place(count, None, symbol=COIN, action="sell", reduce_only=True))
        assert await held() == left
