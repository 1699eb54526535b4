import asyncio
from dataclasses import replace
from decimal import Decimal as D

from signoff_server.venues.protocol import Unknown
from tests.support.exits import holder, net_by_owner
from tests.support.faults import trade_outside
from tests.support.rig import EVENT, PERP


async def test_a_market_that_ends_is_settled_while_another_markets_fill_is_held_back(rig):
    scout = await holder(rig)
    rig.venue.find = lambda _: asyncio.sleep(0)
    send, market = rig.venue.send, rig.venue.market
    rig.venue.send = lambda _: asyncio.sleep(0, Unknown("lost"))
    await scout.place(1, "41.30", symbol=PERP)
    rig.venue.send, rig.venue.order = send, lambda *_: asyncio.sleep(0)  # so the next fill may be its own
    await trade_outside(rig, D(1), "41.30", symbol=PERP)
    left = [each for each in await rig.venue.positions() if each.market_ref == PERP]

    async def ended(ref):
        return replace(
            await market(ref), **{"state": "settled", "settled_price": D(1)} if ref == EVENT else {}
        )

    rig.venue.market, rig.venue.positions = ended, lambda: asyncio.sleep(0, left)
    for _ in range(2):
        await rig.tick()
        rig.clock.advance(62)
    assert await net_by_owner(rig) == {"scout": D("36.37")}
    assert await rig.journal("position.gap") == []


async def test_a_settlement_in_the_days_last_pass_does_not_count_in_the_next_day(rig):
    await holder(rig)
    rig.stop_task("reconcile paper")
    await rig.tick()
    market = rig.venue.market

    async def ended(ref):
        rig.clock.advance(1)
        return replace(await market(ref), state="settled", settled_price=D(1))

    rig.venue.market, rig.venue.positions = ended, lambda: asyncio.sleep(0, [])
    rig.clock.advance(62)
    await rig.tick()

    rig.clock.advance(86_400)
    await rig.tick()
    assert (await rig.operator.overview()).accounts[0].day_pnl_usd == 0
    assert await net_by_owner(rig) == {"scout": D("36.37")}  # 100 bought at $0.63, and a fee of $0.63
