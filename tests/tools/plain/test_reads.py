"""What an agent holds, how it has done, and what it may do."""

from dataclasses import replace
from decimal import Decimal as D
from unittest.mock import AsyncMock

from signoff_shared.api.actions import Reject, ResolveEvent
from signoff_shared.api.drafts import CloseDraft, ProtectDraft
from tests.support.exits import holder
from tests.support.rig import EVENT, yes_to
from tests.tools.connection import pick
from tests.tools.plain.orders import place, preview


async def test_positions_have_a_symbol_an_owner_a_cost_and_a_pnl(rig, plain):
    await holder(rig, "other", 30)
    agent = await plain(approval="auto")
    await place(agent)
    await rig.carry_out(ProtectDraft(market=EVENT, owner="scout", stop_price=D("0.40")))
    portfolio = await agent.ok("get_portfolio")
    fields = ("symbol", "side", "owner", "is_yours", "count", "average_price", "cost_usd", "mark", "pnl_usd")
    assert [pick(row, *fields) for row in portfolio["positions"]] == [
        (EVENT, "yes", "scout", True, "10", "0.63", "6.30", "0.62", "-0.10"),
        (EVENT, "yes", "other", False, "30", "0.63", "18.90", "0.62", "-0.30"),
    ]
    assert [row.get("stops") for row in portfolio["positions"]] == [
        [{"stop_price": "0.40", "state": "armed"}],
        None,
    ]
    assert (
        portfolio["simulated"]
        and D(portfolio["cash_usd"]) == (await rig.operator.overview()).accounts[0].cash_usd
    )


async def test_what_the_venue_holds_beyond_the_books_has_no_owner(rig, plain, monkeypatch):
    agent = await plain(approval="auto")
    await place(agent)
    await rig.tick()
    rig.stop_task("reconcile paper")
    [held] = await rig.venue.positions()
    monkeypatch.setattr(rig.venue, "positions", AsyncMock(return_value=[replace(held, count=D(14))]))
    own, extra = (await agent.ok("get_portfolio"))["positions"]
    assert (own["count"], *pick(extra, "owner", "count", "pnl_usd")) == ("10", None, "4", None)
    assert "the venue's count" in extra["note"]


async def test_results_are_the_agents_own_with_the_operators_words_and_closes(rig, plain):
    await holder(rig, "other", 30, rationale="A secret")
    agent = await plain()
    asked = await place(agent)
    await rig.act(yes_to(await rig.operator.ticket(asked["pending_id"]), "Small is fine."))
    await rig.act(Reject(pending_id=(await place(agent, count=20))["pending_id"], reason="Enough Fed."))
    await rig.tick()
    rig.clock.advance(2 * 3600)
    await rig.send(CloseDraft(market=EVENT, owner="scout", count=4))
    await rig.tick()
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="yes"))
    await rig.tick()

    results = await agent.ok("get_results")
    # 4 lost $0.02 each and 6 won $0.37 each. The fees are 1% of $6.30 and of $2.44.
    assert pick(results, "realised_usd", "fees_usd", "net_usd") == ("2.14", "0.0874", "2.0526")
    assert pick(results, "wins", "losses", "approved", "rejected") == (1, 0, 1, 1)
    assert results["summary"].startswith("Net +$2.05 after $0.09 of fees. 1 of 1 round trip won, too few")
    assert [(row["status"], row.get("reason"), row.get("operator_note")) for row in results["requests"]] == [
        ("rejected", "Enough Fed.", None),
        ("filled", None, "Small is fine."),
    ]
    assert [pick(row, "by", "action", "count", "price", "realised_usd") for row in results["trades"]] == [
        ("settlement", "sell", "6", "1.00", "2.22"),
        ("a close of operator:ana", "sell", "4", "0.61", "-0.08"),
        ("you", "buy", "10", "0.63", "0.00"),
    ]
    assert "secret" not in agent.answers[-1]

    for since, trades in {
        "1h": 2,
        "2026-03-02T15:00Z": 2,
        "2026-03-02 10:00-05:00": 2,
        "Today": 3,
        "2026-03": 3,
    }.items():
        assert len((await agent.ok("get_results", since=since))["trades"]) == trades, since
    assert (await agent.ok("get_results", since="1 hour"))["requests"] == []
    for since in ("03/02/2026", "2027-01-01", "soon"):
        await agent.refused("invalid_argument", "get_results", since=since)


async def test_limits_show_each_cap_that_applies_in_dollars(rig, plain):
    free = await (await plain("free")).ok("get_limits")
    assert free["shared"] == {} and not {"exposure", "daily_loss", "allowed_symbols"} & set(free)
    assert pick(free, "approval", "day_ends_at") == ("Every order needs a human.", "2026-03-03T00:00:00.000Z")

    await rig.set_limits(max_event_usd=300)
    allow = (await rig.instrument_id(), "RAIN*")
    agent = await plain(approval="auto", max_daily_loss_usd=25, max_exposure_usd=50, allow=allow)
    await place(agent)
    await rig.tick()
    await agent.ok("set_deadman", ttl_s="60")
    limits = await agent.ok("get_limits")
    assert limits["daily"] == {"cap_usd": "1000.00", "used_usd": "6.30", "left_usd": "993.70"}
    assert limits["exposure"] == {"cap_usd": "50.00", "used_usd": "6.30", "left_usd": "43.70"}
    assert limits["daily_loss"] == {"cap_usd": "25.00", "day_pnl_usd": "-0.163"}
    assert pick(limits, "allowed_symbols", "shared") == ([EVENT, "RAIN*"], {"max_event_usd": "300.00"})
    assert limits["deadman"] == {"armed": True, "fires_at": "2026-03-02T14:01:00.000Z", "tripped": False}

    shown = await preview(agent, symbol="CPI-HOT-1", limit_price="0.40")
    told = await agent.refused("instrument_not_allowed", "place_order", confirm_token=shown["confirm_token"])
    assert "nstrument" not in shown["route_reason"] + told["error"] + told["hint"]


async def test_a_read_only_agent_sees_only_reads(plain):
    agent = await plain(read_only=True)
    assert not {"preview_order", "place_order", "cancel", "set_deadman"} & set(agent.tools)
    await agent.refused("read_only", "place_order", confirm_token="ct_x")
