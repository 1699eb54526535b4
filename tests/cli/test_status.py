from signoff_console.cli import status
from signoff_shared.api.actions import Halt
from signoff_shared.api.sentences import read
from signoff_shared.clock import SECOND_NS
from signoff_shared.policy import Scope


async def test_a_summary_counts_everything_and_lists_the_first_few(signoff, rig, monkeypatch):
    monkeypatch.setattr(status, "MOST_LISTED", 2)
    asks, maker = await rig.add_agent("asks"), await rig.add_agent("maker", approval="auto")
    for count in (1, 2, 3):
        await asks.place(count, "0.55")
        await maker.place(10 + count, "0.55")

    words = (await signoff("status")).words
    assert words.startswith("TRADING, 3 waiting, next expires in 15:00, 3 resting")
    assert "BUY 12 YES" in words and "BUY 13 YES" not in words
    assert "and 1 more. `signoff status --all`" in words
    words = (await signoff("pending")).words
    assert words.startswith("3 waiting")
    assert "BUY 2 YES" in words and "BUY 3 YES" not in words and "and 1 more" in words

    for line, last in (("status --all", "BUY 13 YES"), ("pending --all", "BUY 3 YES")):
        words = (await signoff(line)).words
        assert last in words and "1 more" not in words
    whole = (await signoff("status --json")).json
    assert (len(whole["waiting"]), len(whole["orders"])) == (3, 3)
    assert len((await signoff("pending --json")).json["pending"]) == 3


async def test_an_alert_covers_the_orders_that_a_summary_leaves_out(rig):
    for name in ("first", "second"):
        await (await rig.add_agent(name, approval="auto")).place(10, "0.55")
    await rig.set_fault("down")
    await rig.operator.act(Halt(scope=Scope(agent="second"), reason="[b]Odd\x1b[2J"))

    overview = await rig.operator.overview(1)

    assert [order.agent for order in overview.orders] == ["first"]
    alerts = {alert.label: alert.sentence for alert in overview.alerts}
    assert alerts["NOT CANCELED"][0].text == "1 order may still fill (2). Retrying."
    assert alerts["HALTED"][-1][:2] == ("[b]Odd\\x1b[2J", "quote")


async def test_the_age_of_a_quote_grows_with_the_readers_clock(rig):
    ticket = await rig.operator.ticket((await (await rig.add_agent()).place(10)).pending_id)
    price = ticket.legs[0].facts[1].sentence

    assert read(price, ticket.now_ns).endswith("quote 0 s old")
    assert read(price, ticket.now_ns + 45 * SECOND_NS).endswith("quote 45 s old")
