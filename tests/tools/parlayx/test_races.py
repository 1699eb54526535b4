"""What changes between one step of a call, or of an order's life, and the next."""

from unittest.mock import patch

from signoff_server.desk.approval import submit
from signoff_server.desk.queries.order_chains import OrderChains
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.faults import Hold
from tests.tools.parlayx.client import bid, later, shares
from tests.venues.parlayx import listings


async def test_a_token_is_never_sent_as_its_opposite_once_the_account_file_is_new(live, punter):
    rig = await live(("polymarket",))
    agent, over = await punter(rig), shares("0.50", token=listings.OVER)
    await agent.ok("polymarket_list_orders", tokenId=listings.OVER)
    rig.stand_in.events[listings.GAME][1][0]["outcomes"].reverse()
    await rig.stop()
    for file in rig.home.path.glob("parlayx-polymarket-*"):  # as after a restore, or with a new key_id
        file.unlink()
    await rig.start()

    await (await punter(rig, "second")).placed("polymarket", over)
    assert [call.body["tokenId"] for call in rig.stand_in.submitted()] == [listings.OVER]


async def test_an_order_that_was_stored_is_not_told_as_unplaced_when_the_store_then_fails(rig, paper):
    agent = await paper(approval="auto")
    order = bid(idempotencyKey="once")
    with patch.object(OrderChains, "of_request", side_effect=Refusal(Code.STORE_UNAVAILABLE)):
        assert "under the same key" in await agent.error("INTERNAL_ERROR", "kalshi_submit_order", **order)
    assert (await agent.ok("kalshi_submit_order", **order))["status"] == "OPEN"
    assert len(rig.received()) == 1


async def test_a_decrease_is_not_confirmed_while_an_approved_amendment_would_undo_it(rig, paper):
    agent = await paper()
    order = {"orderId": (await agent.placed("kalshi", bid(count="20")))["orderId"]}
    larger = await agent.ok("kalshi_amend_order", **order, price="0.55", count="90")
    hold = Hold(rig.venue, "prepare")
    await rig.act(await rig.approval(await agent.request(larger)))
    await hold.reached.wait()
    try:
        for name, arguments in [
            ("kalshi_decrease_order", {"remainingCount": "2"}),
            ("kalshi_amend_order", {"price": "0.55", "count": "2"}),
            ("kalshi_amend_order", {"price": "0.54", "count": "20"}),
        ]:
            assert "being sent" in await agent.error("ORDER_NOT_CANCELLABLE", name, **order, **arguments)
    finally:
        hold.release()

    await agent.ok("get_request", pendingId=larger["approval"]["pendingId"], waitSeconds=10)
    await later(rig)
    assert (await agent.ok("kalshi_decrease_order", **order, remainingCount="2"))["order"]["count"] == "2"


async def test_a_refused_amendment_says_that_the_one_before_it_is_withdrawn(paper):
    agent = await paper()
    order = {"orderId": (await agent.placed("kalshi", bid()))["orderId"]}
    first = await agent.ok("kalshi_amend_order", **order, price="0.56", count="10")
    message = await agent.error("FORBIDDEN", "kalshi_amend_order", **order, price="0.56", count="1000")
    assert (await agent.request(first)).state == "withdrawn" and "withdrawn" in message


async def test_a_fill_while_an_amendment_is_admitted_does_not_overfill(rig, paper):
    agent = await paper(approval="auto", max_order_usd=5000, max_daily_usd=50_000)
    order = {"orderId": (await agent.ok("kalshi_submit_order", **bid("0.55", "2000")))["orderId"]}
    read_markets_for = submit.read_markets_for

    async def after_a_fill(*arguments):
        await rig.move_price("0.54")
        return await read_markets_for(*arguments)

    with patch.object(submit, "read_markets_for", after_a_fill):
        body, is_error = await agent.connection.call(
            "kalshi_amend_order", **order, price="0.50", count="2000"
        )

    assert is_error and "filled further" in body["message"]
    assert len(rig.received()) == 1
