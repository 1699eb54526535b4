"""Every control shows in get_limits, in the preview and in the refusal."""

from signoff_shared.api.actions import Halt, Resume, SetAgent
from tests.support.rig import PERP
from tests.tools.connection import pick

USD = 1_000_000


async def test_get_limits_shows_every_control_and_what_is_taken(rig, connect):
    allow = [await rig.instrument_id()]
    agent = await connect(
        allow=allow,
        max_waiting=7,
        require_deadman=True,
        auto_under_usd=10,
        auto_daily_usd=30,
        auto_exits=True,
    )
    await rig.set_limits(
        max_daily_usd=500,
        max_position_contracts=900,
        max_position_usd=800,
        max_event_usd=700,
        collar_pct="2.5",
        max_daily_loss_usd=50,
    )
    await rig.set_limits(None, two_operators_above_usd=75, max_live_daily_usd=5)
    await rig.tick()
    await agent.ok("set_deadman", ttl_ms=60_000)
    await agent.place(count=10, price_pips=6000)  # passed by the rule
    await agent.place(count=40, price_pips=5000)  # parked

    limits = await agent.ok("get_limits")
    assert limits["scope"] == {
        "instrument_allowlist": allow,
        "symbol_patterns": [],
        "max_order_notional_uusdc": 100 * USD,
        "max_daily_notional_uusdc": 1000 * USD,
        "max_open_orders": 20,
        "max_waiting": 7,
        "approval_mode": "require_human",
        "read_only": False,
        "account_wide": False,
        "require_deadman": True,
    }

    def budget(cap, used, reserved):
        amounts = {"cap": cap, "used": used, "reserved": reserved, "remaining": cap - used}
        return {f"notional_{name}_uusdc": amount * USD for name, amount in amounts.items()}

    assert limits["daily"] == budget(1000, 26, 20) | {"day_utc": "2026-03-02", "orders": 1}
    assert limits["approval"] == {
        "window_s": 900,
        "auto_under_uusdc": 10 * USD,
        "auto_daily": budget(30, 6, 0),
        "auto_exits": True,
        "two_operators_above_uusdc": 75 * USD,
    }
    assert limits["account"] == {
        "name": "paper",
        "venue": "paper",
        "mode": "paper",
        "can_trade": True,
        "daily": budget(500, 26, 20),
        "live_daily": None,  # it binds only live accounts
        "max_position_contracts": 900,
        "max_position_uusdc": 800 * USD,
        "max_event_uusdc": 700 * USD,
        "price_collar_bps": 250,
        "max_daily_loss_uusdc": 50 * USD,
        "day_pnl_uusdc": 0,
        "day_pnl_low_uusdc": 0,
        "day_pnl_high_uusdc": 0,
    }
    assert pick(limits, "credential_id", "open_orders", "waiting") == ("scout", 2, 1)
    assert (limits["write"]["remaining"], limits["deadman"]["armed"]) == (118, True)


async def test_the_preview_says_which_way_an_order_will_go(rig, connect):
    agent = await connect(auto_under_usd=10, auto_daily_usd=10)
    for changes, route, why, status in [
        ({}, "automatic", "under $10.00", "accepted_fully_filled"),
        ({}, "needs_approval", "twin", "pending_approval"),
        ({"count": 9}, "needs_approval", "budget", "pending_approval"),
        ({"count": 20}, "needs_approval", "need a human", "pending_approval"),
    ]:
        staged = await agent.stage(**changes)
        assert (staged["route"], (await agent.place(**changes))["status"]) == (route, status)
        assert why in staged["route_reason"]
    assert (await agent.ok("get_request", pending_id=1))["decided_by"] == "rule:auto_under"


async def test_a_refusal_gives_the_cap_and_the_value_and_the_preview_foretells_it(rig, connect):
    agent = await connect()
    await agent.place()  # $6.30 waits

    async def check(code, details, **changes):
        staged = await agent.stage(**changes)
        problem = await agent.refused(code, "place_order", **await agent.staged(**changes))
        assert details.items() <= problem["details"].items(), problem
        assert staged["would_reject"] == {key: problem[key] for key in ("code", "error", "details", "hint")}
        assert staged["route"] == "refused"

    policy = (await rig.operator.overview()).agents[0].policy.model_dump(mode="json")
    perp_id, money = await rig.instrument_id(PERP), {"cap_uusdc": 10 * USD, "value_uusdc": 12_600_000}
    for changes, code, details in [
        ({"max_order_usd": 5}, "order_notional_exceeded", {"cap_uusdc": 5 * USD, "value_uusdc": 6_300_000}),
        ({"max_daily_usd": 10}, "daily_notional_exceeded", money),
        ({"max_open_orders": 1}, "open_orders_exceeded", {"cap": 1, "value": 2}),
        ({"max_waiting": 1}, "too_many_waiting", {"cap": 1, "value": 2}),
        ({"max_writes_per_minute": 1}, "rate_limited", {"cap": 1, "reset_at_ns": rig.clock() + 60 * 10**9}),
        ({"allow": [perp_id]}, "instrument_not_allowed", {"instrument_allowlist": [perp_id]}),
        ({"require_deadman": True}, "deadman_required", {}),
    ]:
        await rig.act(SetAgent(name="scout", changes=policy | changes))
        await check(code, details)
    await rig.act(SetAgent(name="scout", changes=policy))

    for limit, cap, code, details in [
        ("max_daily_usd", 10, "account_daily_exceeded", money),
        ("max_position_contracts", 15, "position_limit_exceeded", {"cap": 15, "value": 20}),
        ("collar_pct", "0.5", "price_outside_collar", {"cap_uusdc": 5_000, "value_uusdc": 10_000}),
    ]:
        await rig.set_limits(**{limit: cap})
        await check(code, details)
        await rig.set_limits(**{limit: None})
    await check("insufficient_position", {"cap": 0, "value": 10}, action="sell")

    for level, code in (("reduce_only", "reduce_only_state"), ("halted", "trading_halted")):
        await rig.act(Halt(level=level, reason="Jobs report"))
        await check(code, {"since_ns": rig.clock()})
        trading = (await agent.ok("get_limits"))["trading"]
        assert trading["state"] == level
        assert "Jobs report" in trading["reason"]
        await rig.act(Resume())
    assert rig.received() == []
