"""What an agent reads, in each toolset, when an operator changes its price or closes its position."""

from decimal import Decimal as D

from signoff_shared.api.drafts import CloseDraft
from tests.support.rig import EVENT, yes_to
from tests.tools.connection import pick
from tests.tools.nord import client as nord
from tests.tools.parlayx import client as parlayx

NOTE = "Do not chase."
TOLD = f'The operator\'s note: "{NOTE}"'
CANCELED = "Why it was canceled: An operator's close"


async def approve_at(rig, pending_id, price):
    await rig.act(yes_to(await rig.operator.ticket(int(pending_id), limit_price=D(price)), NOTE))
    await rig.tick()


async def test_sphinx(rig, connect):
    agent = await connect()
    assert (await agent.place(price_pips=6500))["approved_price_pips"] is None
    await approve_at(rig, 1, "0.63")
    told = await agent.ok("get_request", pending_id=1)
    assert pick(told, "price_pips", "approved_price_pips", "operator_note") == (6500, 6300, NOTE)
    assert told["summary"].startswith("BUY 10 YES at $0.63")
    assert told["next_step"].startswith(f"The operator changed the limit to $0.63 YES, from $0.65. {TOLD}")
    [row] = (await agent.ok("list_requests"))["requests"]
    assert pick(row, "approved_price_pips", "reason") == (6300, NOTE)

    for count in (6, 4):
        await agent.place(action="sell", count=count, price_pips=7000)
    await approve_at(rig, 2, "0.70")
    await rig.send(CloseDraft(market=EVENT))
    assert CANCELED in (await agent.ok("get_request", pending_id=2))["next_step"]
    voided = await agent.ok("get_request", pending_id=3)
    assert (voided["state"], "operator_note" in voided) == ("voided", False)
    assert voided["reason"] == "An operator's close (#4) needed the same contracts."
    assert pick((await agent.ok("get_fills"))["fills"][0], "agent", "your_action") == ("operator:ana", "sell")


async def test_the_first_of_two_operators_settles_no_price(rig, connect):
    await rig.add_operator("bo")
    await rig.set_limits(None, two_operators_above_usd=1)
    await (agent := await connect()).place(price_pips=6500)
    await approve_at(rig, 1, "0.63")
    told = await agent.ok("get_request", pending_id=1)
    assert (told["approved_price_pips"], told["summary"][:19]) == (None, "BUY 10 YES at $0.65")


async def test_nord(rig, connect):
    agent = nord.NordAgent(await connect.with_token(await nord.add_agent(rig)))
    market_id = await agent.market_id()
    record = await agent.place(nord.limit(market_id, limitPrice="151"))
    await approve_at(rig, 1, "150.05")
    told = await agent.again(record)
    assert told["args"]["limitPrice"] == "151"
    assert pick(told["approval"], "approvedLimitPrice", "operatorNote") == ("150.05", NOTE)
    assert f"the limit to $150.05, from $151.00. {TOLD}" in told["result"]["note"]

    resting = await agent.approve(await agent.place(nord.limit(market_id, side="sell", limitPrice="155")))
    await rig.send(CloseDraft(market=nord.CLOB))
    assert CANCELED in (await agent.again(resting))["result"]["note"]
    assert (await agent.data("nord_list_positions"))["items"] == []


async def test_parlayx(rig, connect):
    agent = parlayx.Punter(await connect.with_token(await parlayx.add_agent(rig)))
    asked = await agent.ok("kalshi_submit_order", **parlayx.bid("0.59", side="ASK"))  # NO at $0.41
    await approve_at(rig, 1, "0.39")
    told = await agent.ok("get_request", pendingId=1)
    assert (told["orders"][0]["approvedPrice"], told["approval"]["operatorNote"]) == ("0.39", NOTE)
    assert f"the limit to $0.39 NO, from $0.41. {TOLD}" in told["approval"]["nextStep"]
    assert (await agent.order("kalshi", asked))["price"] == "0.61"

    resting = await agent.placed("kalshi", parlayx.bid("0.55"))
    await rig.send(CloseDraft(market=EVENT))
    assert "operator's close" in (await agent.order("kalshi", resting))["cancelNote"]
    assert CANCELED in (await agent.ok("get_request", pendingId=2))["approval"]["nextStep"]
