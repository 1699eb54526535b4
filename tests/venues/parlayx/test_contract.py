"""Each of the four exchanges keeps the venue contract."""

from decimal import Decimal

import pytest

from signoff_server.venues.protocol import Accepted
from signoff_shared.codes import Code
from signoff_venue.testing import VenueContract
from tests.support.rig import refused
from tests.venues.parlayx.listings import UNDER_STRIKE


class WithoutBook(VenueContract):
    @pytest.fixture
    async def harness(self, on):
        return await on(self.exchange)

    async def test_the_book_is_best_first(self, harness):
        """There is none, which must not read as an outage."""
        with refused(Code.NO_QUOTE):
            await harness.venue.book(harness.market_ref)


class TestPolymarket(WithoutBook):
    exchange = "polymarket"


class TestKalshi(WithoutBook):
    exchange = "kalshi"


class TestLimitless(WithoutBook):
    exchange = "limitless"

    async def test_cash_moves_by_just_what_fills_and_payments_say(self, harness):
        harness.exchange.share_fee_rate = Decimal("0.03")
        await super().test_cash_moves_by_just_what_fills_and_payments_say(harness)


class TestProphetX(WithoutBook):
    """It has no sell and no IOC, and it acknowledges an order before it matches it."""

    exchange = "prophetx"
    has_sells = False

    async def test_a_sell_closes_what_a_buy_opened(self, harness):
        await harness.place(harness.crossing())
        with refused(Code.VENUE_REFUSED):
            await harness.prepare(harness.terms(harness.selling_price, "sell"))

    async def test_no_is_bought_and_sold_at_its_own_price(self, harness):
        order = await harness.place(harness.terms(1 - harness.selling_price, "buy", "no", tif="fok"))
        assert (order.side, order.limit_price) == ("no", 1 - harness.selling_price)
        assert harness.last_body()["strikeId"] == UNDER_STRIKE
        assert await harness.held() == {(harness.market_ref, "no"): harness.count}

    async def test_fills_in_a_reply_are_reported_again_under_the_same_refs(self, harness):
        answer = await harness.send(harness.crossing())
        assert (answer.order.status, answer.fills) == ("open", ())
        await harness.catch_up()
        assert [fill.count for fill in await harness.venue.fills(0)] == [harness.count]

    async def test_an_order_whose_condition_fails_leaves_nothing(self, harness):
        for terms in (harness.resting(tif="fok"), harness.terms(harness.crossing_price, post_only=True)):
            answer = await harness.send(terms)
            assert isinstance(answer, Accepted)
            await harness.catch_up()
            after = await harness.read(answer.order)
            assert (after.status, after.filled_count) == ("canceled", 0)
        assert await harness.venue.open_orders() == await harness.venue.fills(0) == []
        with refused(Code.VENUE_REFUSED):
            await harness.prepare(harness.resting(tif="ioc"))
