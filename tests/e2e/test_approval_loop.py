"""An agent's order is parked, a human decides in the console, and the venue gets only what was approved."""

import asyncio
import json
from decimal import Decimal

from tests.e2e.processes import Program

QUIET_S = 0.4  # the console takes keys that follow sooner for a paste


async def test_approved_rejected_withdrawn_and_expired_are_four_answers(server):
    token = await server.add_agent("scout")
    with Program("console", env=server.env) as console:
        async with server.over_stdio(token) as by_stdio, server.over_http(token) as by_http:
            first = await by_stdio.place(symbol="FED-CUT-1", count=40, price_pips=6300)
            assert (first["status"], server.received()) == ("pending_approval", [])
            await console.sees("BUY 40 YES")
            console.type("a")
            await console.sees("Press y to approve")
            console.type("y")
            approved = await by_stdio.answer_to(first)
            await console.sees("40 filled")

            second = await by_http.place(symbol="CPI-HOT-1", count=30, price_pips=4600)
            await console.sees("BUY 30 YES")
            for keys in ("r", *"risky", "\r"):
                await asyncio.sleep(QUIET_S)
                console.type(keys)
            rejected = await by_http.answer_to(second)

            third = await by_stdio.place(symbol="BTC-UP-1")
            await by_http.call("withdraw_request", pending_id=third["pending_id"])
            withdrawn = await by_stdio.answer_to(third)

    # With no console open.
    server.kill()
    server.home.config_file.write_text("approval_window_s = 1\n" + server.home.config_file.read_text())
    await server.start()
    async with server.over_http(token) as by_http:
        expired = await by_http.answer_to(await by_http.place(symbol="SPX-HIGH-1"))

    answers = (approved, rejected, withdrawn, expired)
    assert [answer["state"] for answer in answers] == ["accepted", "rejected", "withdrawn", "expired"]
    assert len({answer["next_step"] for answer in answers}) == 4
    assert (approved["filled_count"], approved["decided_by"]) == (40, "operator:ada")
    assert rejected["reason"] == "risky"
    [order] = server.received()
    terms = order.terms
    assert (order.market_ref, terms.action, terms.side) == ("FED-CUT-1", "buy", "yes")
    assert (terms.count, terms.limit_price) == (40, Decimal("0.63"))


async def test_the_commands_that_skip_most_of_the_start_show_a_waiting_order(server):
    async with server.over_http(await server.add_agent("scout")) as agent:
        await agent.place(symbol="FED-CUT-1", count=40, price_pips=6300)

    [waiting] = json.loads((await server.signoff("pending", "--json")).stdout)["pending"]
    assert waiting["legs"][0]["terms"]["count"] == "40"
    assert json.loads((await server.signoff("status", "--json")).stdout)["waiting"] == [waiting]
    assert "BUY 40 YES" in (await server.signoff("pending")).stdout
