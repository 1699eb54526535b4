"""Steps that the tests of closes, flattens and stops share."""

from signoff_shared.audit import verify
from tests.support.rig import EVENT, eventually


async def holder(rig, name="scout", count=100, price="0.63", **terms):
    """An automatic agent that has opened a position."""
    agent = await rig.add_agent(name, approval="auto", max_order_usd=5000, max_daily_usd=50_000)
    await agent.place(count, price, **{"symbol": EVENT} | terms)
    await rig.tick()
    return agent


async def move_until(rig, price, kind, symbol=EVENT):
    """Returns the journal's entries of that kind."""
    await rig.move_price(price, symbol)

    async def entries():
        rig.clock.advance(1)
        await rig.tick()
        return await rig.journal(kind)

    return await eventually(entries)


async def net_by_owner(rig):
    await rig.tick()
    return {row.agent: row.net_usd for row in await rig.operator.report(0, 2**62)}


async def assert_audit_passes(rig):
    verdict = verify(await rig.journal())
    assert verdict.ok, verdict.problem
