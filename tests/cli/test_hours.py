"""A shut market, from a shell."""

from tests.support.exits import holder


async def test_an_order_and_a_close_wait_for_the_open_only_if_that_is_accepted(signoff, rig):
    rig.clock.advance(3600)
    await holder(rig, count="2.5", price="64.82", symbol="TEAPOT")
    assert "open till 21:00 UTC" in (await signoff("markets teapot")).words
    rig.clock.advance(7 * 3600)
    assert "shut till Tue 14:30 UTC" in (await signoff("markets teapot")).words
    for command, status in (("order buy 1 TEAPOT --limit 60 --tif day --yes", 0), ("close TEAPOT --yes", 3)):
        assert "add --accept market_shut" in (await signoff(command, status=1)).words
        await signoff(f"{command} --accept market_shut", status=status)
    assert (await signoff("status")).words.count("which waits for the open, Tue 3 Mar 2026 14:30 UTC") == 2
    assert "A close waits for the open: order 3." in (await signoff("flatten --yes", status=3)).words
