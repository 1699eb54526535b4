"""What every venue's adapter must do. A venue's tests subclass `VenueContract` and give it a `harness`:

class TestAcme(VenueContract):
    @pytest.fixture
    async def harness(self): ...
"""

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal
from uuid import uuid4

import pytest

from signoff_server.core.records import RESOLUTION_S, MarketQuery
from signoff_server.venues import protocol
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms, can_rest, is_long, on_side


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield
    assert caught.value.code == code, caught.value.cause


class Harness(ABC):
    """A funded account with no order, position or fill. Prices are of YES, and stay still."""

    venue: protocol.Venue
    market_ref: str
    missing_ref = "NO-SUCH-MARKET"  # well formed, but not listed
    count = Decimal(10)  # it may be fractional; twice as many fill at once on either side
    crossing_price: Decimal  # a buy at it fills at once
    selling_price: Decimal  # a sell at it fills at once
    resting_price: Decimal | None  # a buy at it rests; None where there is no book
    crossing_tif = "ioc"
    has_post_only = True
    has_fok = True
    shows_makers = True  # its fills say whether the order had rested

    @abstractmethod
    def now_ns(self):
        """By the clock that the adapter was given."""

    @abstractmethod
    async def received(self):
        """How many requests to place an order have reached the venue, whatever it made of them."""

    @abstractmethod
    async def drop_next_reply(self):
        """The venue acts on the next order, and its reply is lost."""

    @abstractmethod
    async def go_down(self):
        """Nothing reaches the venue any more."""

    @abstractmethod
    async def catch_up(self):
        """End every fault, and let lagging reads show all that has happened."""

    @abstractmethod
    async def restart(self):
        """Close `venue`, and put a new adapter for the same account in its place."""

    async def fill_resting(self, order):
        """Somebody else trades against all of this resting buy."""
        pytest.skip("nobody else trades here")

    async def move_cash(self):  # noqa: B027 (most venues report none)
        """Whatever the venue reports as payments happens: deposits, withdrawals, funding."""

    def terms(self, price, action="buy", side="yes", **more):
        more = {"count": self.count} | more
        return Terms(instrument_id=1, side=side, action=action, limit_price=price, **more)

    def resting(self, **more):
        if self.resting_price is None:
            pytest.skip("the venue has no book")
        return self.terms(self.resting_price, **more)

    def crossing(self, **more):
        return self.terms(self.crossing_price, tif=self.crossing_tif, **more)

    async def prepare(self, terms):
        return await self.venue.prepare(await self.venue.market(self.market_ref), terms, uuid4().hex)

    async def send(self, terms):
        return await self.venue.send(await self.prepare(terms))

    async def refusal(self, terms):
        """The code of an order that must not be placed, whether `prepare` or `send` stops it."""
        try:
            answer = await self.send(terms)
        except Refusal as refusal:
            return refusal.code
        assert isinstance(answer, Refused), answer
        return answer.code

    async def place(self, terms):
        """The order as it stands once reads have caught up. An unknown outcome is looked up first."""
        prepared = await self.prepare(terms)
        answer = await self.venue.send(prepared)
        await self.catch_up()
        if isinstance(answer, Unknown):
            answer = await self.venue.find(prepared)
        assert isinstance(answer, Accepted), answer
        return await self.read(answer.order)

    async def read(self, order):
        return await self.venue.order(order.ref, order.market_ref)

    async def cancel(self, order):
        await self.venue.cancel(order.ref, order.market_ref)
        await self.catch_up()
        return await self.read(order)

    async def held(self):
        return {(each.market_ref, each.side): each.count for each in await self.venue.positions()}

    async def bought_count(self):
        """What the fills say has arrived: a coin's fee may be taken in the coin."""
        return sum(fill.count - fill.fee_count for fill in await self.venue.fills(0) if fill.action == "buy")

    async def cash_usd(self):
        return sum(balance.total_usd for balance in await self.venue.balances())

    async def reconciled_usd(self):
        """All cash, less what margined positions have cost. Only fills, payments and settlements move it."""
        venue = self.venue
        wallets = Counter()
        for each in await venue.balances():
            wallets[each.wallet] += each.total_usd + each.unredeemed_usd + (each.unconverted_usd or 0)
        if isinstance(venue, protocol.HasMargin):
            margin = await venue.margin()
            wallets["margin"] = margin.equity_usd
            held = [(each.market_ref, each.count * each.mark) for each in margin.positions]
        else:
            held = [
                (each.market_ref, each.count * (each.average_price or 0)) for each in await venue.positions()
            ]
        for ref, cost in held:
            market = await venue.market(ref)
            wallets["margin"] -= cost * market.contract_size if market.margin else 0
        return wallets.total()

    async def explained_usd(self, since_ns):
        """What the fills and payments say that cash has done, since the account held nothing."""
        venue, moved_usd, net = self.venue, 0, Counter()
        for fill in await venue.fills(0):
            size = (await venue.market(fill.market_ref)).contract_size
            signed = fill.count if fill.action == "buy" else -fill.count
            moved_usd -= (signed - fill.fee_count) * size * fill.price + fill.fee_usd
            net[fill.side] += signed
        if venue.capabilities.nets_yes_against_no:
            moved_usd += min(
                net["yes"], net["no"]
            )  # a pair is paid out at once, and a sale may be one's half
        if isinstance(venue, protocol.HasPayments):
            moved_usd += sum(payment.amount_usd for payment in await venue.payments(since_ns))
        return moved_usd

    def needs(self, ability):
        if not isinstance(self.venue, ability):
            pytest.skip(f"the venue is not a {ability.__name__}")

    async def needs_kind(self, kind):
        market = await self.venue.market(self.market_ref)
        if market.kind != kind:
            pytest.skip(f"it is a rule for {kind} markets")
        return market


def in_yes_terms(record, price):
    """A venue may spell a buy of NO as a sell of YES."""
    return is_long(record.side, record.action), on_side(price, record.side)


class VenueContract:
    has_sells = True

    async def test_paging_lists_each_market_once(self, harness):
        whole = await harness.venue.markets(MarketQuery(limit=200))
        refs, cursor = [], None
        for _ in range(200):
            page = await harness.venue.markets(MarketQuery(limit=2, cursor=cursor))
            assert len(page.items) <= 2
            refs += [market.ref for market in page.items]
            if (cursor := page.next_cursor) is None:
                break
        assert refs == [market.ref for market in whole.items]
        assert len(set(refs)) == len(refs) and harness.market_ref in refs
        assert {market.state for market in whole.items} == {"trading"}

    async def test_a_search_finds_a_market_by_its_symbol_in_any_case(self, harness):
        market = await harness.venue.market(harness.market_ref)
        found = await harness.venue.markets(MarketQuery(text=market.symbol.swapcase()))
        assert market.ref in [each.ref for each in found.items]
        assert (await harness.venue.markets(MarketQuery(text="xyzzy plugh"))).items == []

    async def test_a_bad_cursor_and_a_missing_market_are_refused_by_name(self, harness):
        with refused(Code.INVALID_ARGUMENT):
            await harness.venue.markets(MarketQuery(cursor="not a cursor"))
        with refused(Code.NOT_FOUND):
            await harness.venue.market(harness.missing_ref)

    async def test_a_market_says_what_it_takes(self, harness):
        market = await harness.venue.market(harness.market_ref)
        assert (market.ref, market.state) == (harness.market_ref, "trading")
        assert (market.margin is None) == (market.kind in ("event", "spot"))
        assert harness.count >= market.min_count and harness.count % market.count_step == 0
        for price in (harness.crossing_price, harness.selling_price):
            assert market.valid_prices_around(price, "yes") == (price, price)
        if market.kind == "event":
            assert market.prices[0].low > 0 and market.prices[-1].high < 1

    async def test_the_book_is_best_first(self, harness):
        book = await harness.venue.book(harness.market_ref)
        assert harness.selling_price <= book.mark() <= harness.crossing_price
        if harness.resting_price is not None:
            bids, asks = ([level.price for level in levels] for levels in (book.bids, book.asks))
            assert bids == sorted(set(bids), reverse=True) and asks == sorted(set(asks))
            assert harness.selling_price <= bids[0] < asks[0] <= harness.crossing_price

    async def test_a_new_account_is_healthy_and_empty(self, harness):
        venue = harness.venue
        assert (await venue.status()).failing == []
        assert await harness.cash_usd() > 0
        assert await venue.positions() == await venue.open_orders() == []
        assert await venue.fills(0) == await venue.settlements(0) == []
        assert venue.capabilities.protection.endswith(".")

    async def test_preparing_places_nothing(self, harness):
        first, second = await harness.prepare(harness.crossing()), await harness.prepare(harness.crossing())
        assert first.identity != second.identity and first.market_ref == harness.market_ref
        assert await harness.venue.find(first) is None
        assert await harness.received() == 0

    async def test_an_order_rests_as_it_was_sent(self, harness):
        prepared = await harness.prepare(harness.resting())
        answer = await harness.venue.send(prepared)
        assert isinstance(answer, Accepted), answer
        await harness.catch_up()
        [listed] = await harness.venue.open_orders()
        for order in (answer.order, listed, await harness.read(listed)):
            assert (order.ref, order.market_ref) == (answer.order.ref, harness.market_ref)
            assert order.identity in (prepared.identity, None)
            assert in_yes_terms(order, order.limit_price) == (True, harness.resting_price)
            assert (order.status, order.count, order.filled_count) == ("open", harness.count, 0)
        assert await harness.received() == 1

    async def test_a_cancel_ends_an_order_and_can_be_repeated(self, harness):
        order, other = await harness.place(harness.resting()), await harness.place(harness.resting())
        assert (await harness.cancel(order)).status == "canceled"
        assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "canceled"
        assert [each.ref for each in await harness.venue.open_orders()] == [other.ref]

    async def test_a_cancel_that_comes_too_late_says_filled(self, harness):
        order = await harness.place(harness.resting())
        await harness.fill_resting(order)
        await harness.catch_up()
        after = await harness.venue.cancel(order.ref, order.market_ref)
        assert (after.status, after.filled_count) == ("filled", harness.count)
        fills = await harness.venue.fills(0)
        assert sum(fill.count for fill in fills) == harness.count
        for fill in fills:
            assert fill.order_ref == order.ref and (fill.is_maker or not harness.shows_makers)
            assert in_yes_terms(fill, fill.price) == (True, harness.resting_price)

    async def test_a_buy_fills_within_its_limit_and_is_held(self, harness):
        market = await harness.venue.market(harness.market_ref)
        order = await harness.place(harness.crossing())
        assert (order.status, order.filled_count) == ("filled", harness.count)
        fills = await harness.venue.fills(0)
        assert sum(fill.count for fill in fills) == harness.count
        for fill in fills:
            is_bid, price = in_yes_terms(fill, fill.price)
            assert is_bid and harness.selling_price <= price <= harness.crossing_price
            assert (fill.order_ref, fill.market_ref, fill.is_maker) == (order.ref, harness.market_ref, False)
            assert {type(amount) for amount in (fill.count, fill.price, fill.fee_usd)} == {Decimal}
            assert (fill.fee_count > 0) == (market.fees.is_taken_from_buys and fill.fee_usd > 0)
        assert await harness.held() == {(harness.market_ref, "yes"): await harness.bought_count()}
        assert await harness.venue.open_orders() == []

    async def test_a_sell_closes_what_a_buy_opened(self, harness):
        await harness.place(harness.crossing())
        sale = {"count": await harness.bought_count(), "tif": harness.crossing_tif}
        order = await harness.place(harness.terms(harness.selling_price, "sell", **sale))
        assert (order.status, is_long(order.side, order.action)) == ("filled", False)
        assert await harness.held() == {}

    async def test_spot_is_never_sold_short(self, harness):
        await harness.needs_kind("spot")
        sale = harness.terms(harness.selling_price, "sell", tif=harness.crossing_tif)
        assert await harness.refusal(sale) is Code.INSUFFICIENT_POSITION
        await harness.place(harness.crossing())
        whole = sale.model_copy(update={"count": await harness.bought_count()})
        assert isinstance(await harness.send(whole), Accepted)
        assert await harness.refusal(whole) is Code.INSUFFICIENT_POSITION  # though reads may still show it
        await harness.catch_up()
        assert await harness.held() == {}

    async def test_spot_is_never_bought_with_borrowed_money(self, harness):
        await harness.needs_kind("spot")
        cash_usd = sum(each.available_usd for each in await harness.venue.balances() if each.wallet == "spot")
        lots = cash_usd * Decimal("0.7") // (harness.count * harness.resting().limit_price)
        most_of_the_cash = harness.resting(count=lots * harness.count)
        assert isinstance(await harness.send(most_of_the_cash), Accepted)
        assert await harness.refusal(most_of_the_cash) is Code.INSUFFICIENT_BALANCE

    async def test_an_order_rests_under_each_time_in_force_that_its_market_names(self, harness):
        market = await harness.venue.market(harness.market_ref)
        for tif in filter(can_rest, market.tifs):
            order = await harness.place(harness.resting(tif=tif))
            assert (order.status, order.tif) == ("open", tif)

    async def test_no_is_bought_and_sold_at_its_own_price(self, harness):
        await harness.needs_kind("event")
        tif = harness.crossing_tif
        order = await harness.place(harness.terms(1 - harness.selling_price, "buy", "no", tif=tif))
        assert in_yes_terms(order, order.limit_price) == (False, harness.selling_price)
        assert await harness.held() == {(harness.market_ref, "no"): harness.count}
        order = await harness.place(harness.terms(1 - harness.crossing_price, "sell", "no", tif=tif))
        assert in_yes_terms(order, order.limit_price) == (True, harness.crossing_price)
        assert await harness.held() == {}

    async def test_cash_moves_by_just_what_fills_and_payments_say(self, harness):
        before_usd, since_ns = await harness.reconciled_usd(), harness.now_ns()

        async def moved_usd():
            await harness.catch_up()
            await harness.venue.open_orders()
            explained_usd = await harness.explained_usd(since_ns)
            assert abs(await harness.reconciled_usd() - before_usd - explained_usd) < Decimal("0.00001")
            return explained_usd

        await harness.place(harness.crossing(count=2 * harness.count))
        assert (bought_usd := await moved_usd()) < 0
        if harness.resting_price is not None:
            order = await harness.place(harness.resting())
            assert await moved_usd() == bought_usd
            await harness.cancel(order)
        await harness.move_cash()
        await moved_usd()
        if self.has_sells:
            await harness.place(harness.terms(harness.selling_price, "sell", tif=harness.crossing_tif))
            await moved_usd()
        if (await harness.venue.market(harness.market_ref)).kind == "event":
            price, count = 1 - harness.selling_price, 2 * harness.count
            await harness.place(harness.terms(price, "buy", "no", count=count, tif=harness.crossing_tif))
            await moved_usd()

    async def test_payments_keep_their_refs_and_are_found_after_a_restart(self, harness):
        harness.needs(protocol.HasPayments)
        await harness.place(harness.crossing())
        await harness.move_cash()
        await harness.catch_up()
        payments = await harness.venue.payments(0)
        assert len({payment.ref for payment in payments}) == len(payments)
        await harness.restart()
        assert await harness.venue.payments(0) == payments
        assert await harness.venue.payments(harness.now_ns() + SECOND_NS) == []

    async def test_a_quote_is_the_top_of_the_book(self, harness):
        harness.needs(protocol.HasQuotes)
        book = await harness.venue.book(harness.market_ref)
        [(ref, quote)] = (await harness.venue.quotes([harness.market_ref, harness.missing_ref])).items()
        assert (ref, quote.bid, quote.ask) == (harness.market_ref, book.bids[0].price, book.asks[0].price)

    async def test_fills_keep_their_refs_and_come_oldest_first(self, harness):
        for _ in range(2):
            await harness.place(harness.crossing())
        fills = await harness.venue.fills(0)
        assert len({fill.ref for fill in fills}) == len(fills) >= 2
        assert [fill.at_ns for fill in fills] == sorted(fill.at_ns for fill in fills)
        await harness.restart()
        assert await harness.venue.fills(0) == fills
        assert fills[-1] in await harness.venue.fills(fills[-1].at_ns)
        assert await harness.venue.fills(fills[-1].at_ns + 1) == []

    async def test_fills_in_a_reply_are_reported_again_under_the_same_refs(self, harness):
        answer = await harness.send(harness.crossing())
        await harness.catch_up()
        reported = {fill.ref: fill.count for fill in await harness.venue.fills(0)}
        assert sum(reported.values()) == harness.count
        assert {fill.ref: fill.count for fill in getattr(answer, "fills", ())}.items() <= reported.items()

    @pytest.mark.parametrize("flags", [{"tif": "ioc"}, {"tif": "fok"}, {"post_only": True}], ids=str)
    async def test_an_order_whose_condition_fails_leaves_nothing(self, harness, flags):
        terms = harness.resting(**flags)
        if (terms.post_only and not harness.has_post_only) or (terms.tif == "fok" and not harness.has_fok):
            pytest.skip("the venue has no such order")
        answer = await harness.send(
            harness.terms(harness.crossing_price, **flags) if terms.post_only else terms
        )
        await harness.catch_up()
        if not isinstance(answer, Refused):  # a reply may come before the venue has tried the order
            order = await harness.read(answer.order) if answer.order.status == "open" else answer.order
            if (terms.tif, order.tif) == ("ioc", "day"):  # the venue has no IOC, so the desk cancels it
                await harness.venue.cancel(order.ref, order.market_ref)
                await harness.catch_up()
                order = await harness.read(order)
            assert (order.status, order.filled_count) == ("canceled", 0)
        assert await harness.venue.open_orders() == await harness.venue.fills(0) == []

    @pytest.mark.parametrize("status", ["open", "filled"])
    async def test_a_lost_reply_is_unknown_and_is_found_after_a_restart(self, harness, status):
        prepared = await harness.prepare(harness.resting() if status == "open" else harness.crossing())
        await harness.drop_next_reply()
        assert isinstance(await harness.venue.send(prepared), Unknown)
        assert not isinstance(await harness.venue.find(prepared), Refused)
        await harness.restart()
        await harness.catch_up()
        found = await harness.venue.find(prepared)
        assert isinstance(found, Accepted), found
        assert (found.order.status, found.order.count) == (status, harness.count)
        assert await harness.received() == 1

    async def test_a_lost_order_is_not_mistaken_for_its_twin(self, harness):
        twin = await harness.place(harness.crossing())
        lost = await harness.prepare(harness.crossing())
        assert await harness.venue.find(lost) is None
        await harness.drop_next_reply()
        await harness.venue.send(lost)
        await harness.catch_up()
        assert (await harness.venue.find(lost)).order.ref != twin.ref

    async def test_a_venue_that_is_down_gets_nothing_and_reads_say_so(self, harness):
        prepared = await harness.prepare(harness.crossing())
        await harness.go_down()
        answer = await harness.venue.send(prepared)
        assert isinstance(answer, Refused) and answer.code is Code.NEVER_SENT, answer
        for read in (harness.venue.positions, harness.venue.open_orders, harness.venue.balances):
            with refused(Code.VENUE_UNAVAILABLE):
                await read()
        await harness.catch_up()
        assert await harness.received() == 0 and await harness.held() == {}

    async def test_candles_come_oldest_first_within_their_range(self, harness):
        harness.needs(protocol.HasCandles)
        to_s = harness.now_ns() // SECOND_NS
        candles = await harness.venue.candles(harness.market_ref, "1h", from_s=None, to_s=to_s, limit=3)
        starts = [candle.start_s for candle in candles]
        assert 0 < len(candles) <= 3 and starts == sorted(set(starts)) and starts[-1] <= to_s
        for candle in candles:
            assert candle.start_s % RESOLUTION_S["1h"] == 0
            assert (
                candle.low <= min(candle.open, candle.close) <= max(candle.open, candle.close) <= candle.high
            )

    async def test_trades_come_newest_first_across_pages(self, harness):
        harness.needs(protocol.HasTrades)
        for _ in range(2):
            await harness.place(harness.crossing())
        first = await harness.venue.trades(harness.market_ref, limit=1, cursor=None)
        second = await harness.venue.trades(harness.market_ref, limit=1, cursor=first.next_cursor)
        [newer], [older] = first.items, second.items
        assert newer.at_ns >= older.at_ns and newer.seq != older.seq

    async def test_a_decrease_leaves_the_rest_resting(self, harness):
        harness.needs(protocol.HasDecrease)
        order = await harness.place(harness.resting(count=2 * harness.count))
        await harness.venue.decrease(order.ref, order.market_ref, harness.count)
        await harness.catch_up()
        after = await harness.read(order)
        assert (after.status, after.count, after.filled_count) == ("open", harness.count, 0)

    async def test_a_later_order_is_further_back_in_the_queue(self, harness):
        harness.needs(protocol.HasQueuePositions)
        first, second = await harness.place(harness.resting()), await harness.place(harness.resting())
        ahead = await harness.venue.queue_positions([harness.market_ref])
        assert ahead[second.ref] == ahead[first.ref] + harness.count

    async def test_a_checkup_reports_a_failure_with_its_fix(self, harness):
        harness.needs(protocol.HasCheckup)
        assert "failed" not in {finding.verdict for finding in await harness.venue.checkup()}
        await harness.go_down()
        failed = [finding for finding in await harness.venue.checkup() if finding.verdict == "failed"]
        assert failed and all(finding.fix for finding in failed)
        await harness.catch_up()
        assert await harness.received() == 0
