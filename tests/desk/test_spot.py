"""Stocks and coins through the desk, on the paper venue."""

import re
from decimal import Decimal as D

from signoff_shared.api.actions import Reject
from signoff_shared.api.drafts import CloseDraft, OrderDraft
from signoff_shared.api.sentences import read
from signoff_shared.codes import Code
from tests.support.rig import EVENT, refused
from tests.venues.paper.trader import COIN, STOCK

RICH = {"max_order_usd": 10**5, "max_daily_usd": 10**6}
FOREIGN = re.compile(r"\b(YES|NO|contracts?|margin|settle\w*|resolve\w*|chance)\b")


def lines(ticket):
    [leg] = ticket.legs
    facts = {each.label: read(each.sentence, ticket.now_ns) for each in (*leg.facts, *leg.context)}
    return facts | {"": [read(each, ticket.now_ns) for each in (leg.headline, *leg.stakes)]}


async def test_waiting_and_resting_buys_use_up_the_cash(rig):
    scout, other = await rig.add_agent(**RICH), await rig.add_agent("other", **RICH)
    resting = await rig.approve(await scout.place(40, "150", symbol=STOCK))  # $6,000 of $10,000
    waiting = await other.place(6000, "0.50")  # $3,000, on an event
    with refused(Code.INSUFFICIENT_BALANCE) as caught:
        await scout.place(8, "150", symbol=STOCK)
    assert caught.value.details["value_usd"] == "1200"
    assert 900 < D(caught.value.details["cap_usd"]) <= 1000  # the venue may hold a fee too

    amending = await scout.place(46, "150", symbol=STOCK, replaces_order_id=resting.legs[0].order.order_id)
    for each in (amending, waiting):  # the first had the cash of the order that it would replace
        await rig.operator.act(Reject(pending_id=each.pending_id, reason="No"))
    request = await scout.place(8, "150", symbol=STOCK)
    assert lines(await rig.operator.ticket(request.pending_id))["Cash"].startswith("$4,000.00 → $2,800.00")


async def test_cash_just_spent_is_counted_once(rig):
    fast = await rig.add_agent("fast", approval="auto", **RICH)
    await fast.place(32, "187.50", symbol=STOCK)  # $5,997.44, which leaves $4,002.56
    assert (await fast.stage(25, "160", symbol=STOCK)).would_reject is None
    assert (await fast.stage(25, "160.11", symbol=STOCK)).would_reject.code is Code.INSUFFICIENT_BALANCE


async def test_a_coin_is_worded_from_its_ticket_to_its_close(rig):
    scout = await rig.add_agent()
    request = await scout.place("0.000204026", None, symbol=COIN)
    ticket = await rig.operator.ticket(request.pending_id)
    shown = lines(ticket)
    assert (
        shown[""][1] == "Costs about $15.00, at most $15.30 · you get 0.000203515 MOCK after a fee of $0.04"
    )
    assert shown["Position"].startswith("0 MOCK → 0.000203515 MOCK")
    assert shown["Cash"].startswith("$10,000.00 → $9,985.00")
    assert not ticket.warnings

    await rig.approve(request)
    assert await rig.held() == {(COIN, "scout"): D("0.000203515")}
    close = await rig.operator.draft(CloseDraft(market=COIN))
    assert not close.warnings
    await rig.send(CloseDraft(market=COIN))
    await rig.tick()
    said = " ".join([str(shown), str(lines(close)), *(each.summary for each in await rig.journal())])
    assert "scout bought 0.000204026 MOCK of MOCK/USD" in said
    assert not FOREIGN.findall(said)


async def test_the_scoreboard_and_the_report_follow_a_stock(rig):
    scout = await rig.add_agent(**RICH)
    await rig.approve(await scout.place(10, None, symbol=STOCK))  # at 187.42
    declined = await scout.place(5, None, symbol=STOCK)
    await rig.operator.act(Reject(pending_id=declined.pending_id, reason="Enough"))
    await rig.move_price("200", STOCK)
    await rig.tick()
    sale = await scout.place(4, None, symbol=STOCK, action="sell")  # at 199.98, and at worst 195.99
    result = lines(await rig.operator.ticket(sale.pending_id))["Result"]
    assert result == "+$50.24 after its fee, on shares bought at $187.42 · +$34.28 at its limit"
    await rig.approve(sale)
    await rig.tick()

    [score] = (await rig.operator.scoreboard()).agents
    assert (score.realised_usd, score.unrealised_usd) == (D("50.24"), D("75.48"))
    assert score.declined_pnl_usd == D("62.90")
    [row] = await rig.operator.report(0, 2**62)
    assert (row.volume_usd, row.net_usd) == (D("2674.12"), D("50.24"))


async def test_the_ticket_of_a_sale_of_more_than_is_held_says_just_that(rig):
    await rig.send(OrderDraft(market=EVENT, action="buy", count=D(20)))
    await rig.tick()
    ticket = await rig.operator.draft(OrderDraft(market=EVENT, action="sell", count=D(50)))
    assert ticket.blocker.code == Code.INSUFFICIENT_POSITION
    assert lines(ticket)["Position"].startswith("20 YES, too few to sell 50")
    assert not ticket.warnings
