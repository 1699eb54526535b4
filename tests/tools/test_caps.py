"""Every toolset tells an agent its own caps, its patterns and the cap on an event."""

from sqlalchemy import event

from signoff_shared.api.actions import AddAgent
from signoff_shared.policy import AgentPolicy
from tests.support.rig import Agent


async def test_get_limits_has_them_in_every_toolset(rig, connect):
    policy = AgentPolicy(approval="auto", max_daily_loss_usd=20, max_exposure_usd=200, allow=["fed-*"])
    await rig.set_limits(max_event_usd=900)
    limits = {}
    for toolset in ("sphinx", "nord", "parlayx"):
        token = (await rig.act(AddAgent(name=toolset, toolset=toolset, policy=policy))).token
        for count, price in ((100, "0.63"), (20, "0.50")):
            await Agent(rig, toolset, token).place(count, price)
        await rig.tick()
        limits[toolset] = await (await connect.with_token(token)).ok("get_limits")
    sphinx, nord, parlayx, event_id = *limits.values(), await rig.instrument_id()
    nord = nord["data"]

    assert list(sphinx["exposure"].values()) == [200_000_000, 73_000_000, 10_000_000, 127_000_000]
    assert list(sphinx["daily_loss"].values()) == [20_000_000, -1_630_000, -1_630_000, -1_630_000]
    assert (sphinx["scope"]["instrument_allowlist"], sphinx["scope"]["symbol_patterns"]) == (
        [event_id],
        ["fed-*"],
    )
    for each in (nord, parlayx):
        assert each["exposure"] == {"cap": "200", "used": "73", "reserved": "10", "remaining": "127"}
        assert (each["dailyLoss"]["dayPnl"], each["symbolPatterns"]) == ("-1.63", ["fed-*"])
    assert (nord["allowedMarketIds"], parlayx["allowedMarkets"]) == ([str(event_id)], ["FED-CUT-1"])
    caps = (
        sphinx["account"]["max_event_uusdc"],
        nord["account"]["maxEventExposure"],
        parlayx["accounts"][0]["maxEventUsd"],
    )
    assert caps == (900_000_000, "900", "900")


async def test_an_order_reads_nothing_for_a_cap_that_is_not_set(rig):
    async def reads_of(name, **caps):
        """Whether it reads stakes, and the marks at which the day opened."""
        agent = await rig.add_agent(name, approval="auto", **caps)
        order = await agent.staged(1, "0.50")
        statements.clear()
        assert (await agent.submit(order)).state == "accepted"
        return [any(text in each for each in statements) for text in ("'held'", "opening_low")]

    statements = []
    rig.stop_task("reconcile paper")
    for engine in (rig.desk.store.database.reader, rig.desk.store.database.writer):
        event.listen(engine, "checkout", lambda made, *_: made.set_trace_callback(statements.append))
    assert await reads_of("exposed", max_exposure_usd=99) == [True, False]
    assert await reads_of("lost", max_daily_loss_usd=99) == [False, True]
    assert await reads_of("free", allow=["FED*"]) == [False, False]
