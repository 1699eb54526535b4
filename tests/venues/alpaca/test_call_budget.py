"""What repeats every second or two must cost little of the account's 200 calls a minute."""

from tests.venues.alpaca.trading_routes import ACCOUNT, CANCEL, POSITIONS


async def test_a_ticket_on_the_screen_reads_the_account_no_more_often_than_a_pass(rig, alpaca):
    scout = await rig.add_agent("scout", "alpaca")
    request = await scout.place("0.25", "199", symbol="AAPL")
    await rig.catch_up(5)
    before = len(alpaca.received(ACCOUNT)), len(alpaca.received(POSITIONS))

    for _ in range(2):
        rig.clock.advance(2.5)
        await rig.operator.ticket(request.pending_id)

    assert (len(alpaca.received(ACCOUNT)), len(alpaca.received(POSITIONS))) == before


async def test_a_cancel_that_stays_pending_is_asked_for_once(rig, alpaca, broker):
    broker.place("AAPL", "buy", 1, "190")
    broker.cancel_s = 3600
    await rig.catch_up(2)
    venue = rig.desk.accounts["alpaca"].venue

    for _ in range(3):
        assert (await venue.cancel(broker.last_order.id, "AAPL")).status == "open"
        await rig.catch_up(10)

    assert len(alpaca.received(CANCEL)) == 1
