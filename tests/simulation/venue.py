"""One server process's line to an exchange, with every bad habit."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from signoff_server.core import records
from signoff_server.core.market import Book, Level
from signoff_server.venues.protocol import Accepted, Capabilities, Prepared, Refused, Unknown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO
from signoff_shared.orders import Terms
from tests.simulation.exchange import FINAL_AFTER_NS, READ_LAG_NS, Send
from tests.simulation.oracle import Cash, Ending, Trade, Transfer


def connect(exchange, *rest):
    return (MarginAdapter if exchange.rules.is_margined else Adapter)(exchange, *rest)


class Adapter:
    def __init__(self, exchange, process, on_prepare, on_send):
        self._exchange, self._process, self._on_prepare, self._on_send = (
            exchange,
            process,
            on_prepare,
            on_send,
        )
        self._random, self._misbehaves, self._rules = exchange.random, exchange.misbehaves, exchange.rules
        self.capabilities = Capabilities(
            "Nothing.",
            nets_yes_against_no=self._rules.nets,
            may_oversell=exchange.may_oversell,
            read_lag_ns=READ_LAG_NS,
            shows_client_ids=exchange.lists_identities,
            shows_filled_orders=True,
            fills_final_after_ns=FINAL_AFTER_NS if self._rules.is_on_chain else 0,
        )

    async def market(self, market_ref):
        await self._call()
        return self._exchange.pits[market_ref].market

    async def book(self, market_ref):
        await self._call()
        exchange, now_ns = self._exchange, self._exchange.clocks.server_ns()
        pit = exchange.pits[market_ref]
        if pit.shape == "missing":
            raise Refusal(Code.NOT_FOUND)
        quotes = pit.bid_and_ask() if exchange.has_quotes else (None, None)
        sound = [pit.last_price]
        if any(quotes):
            pit.fairs_given[pit.fair] = exchange.clocks.true_ns()
            pit.middles_given.append(pit.fair if pit.shape == "tight" else None)
            sound += [pit.fair] if pit.shape == "tight" else [] if pit.shape == "wide" else quotes
        for price in sound:
            pit.prices_given[price] = min(now_ns, pit.prices_given.get(price, now_ns))
        bids, asks = ((Level(price, Decimal(1000)),) if price else () for price in quotes)
        return Book(bids, asks, now_ns, last_price=pit.last_price)

    async def balances(self):
        cash_usd, _ = self._exchange.account(await self._read())
        return [records.Balance("spot", cash_usd, ZERO)]

    async def positions(self):
        _, held = self._exchange.account(await self._read())
        costs = {(each.market, each.side): each.price for each in self._exchange.events(Transfer, 1)}
        return [records.Position(*place, count, costs.get(place)) for place, count in held.items()]

    async def fills(self, since_ns):
        moment_ns = await self._read()
        trades = [each for each in self._exchange.events(Trade, moment_ns) if each.at_ns >= since_ns]
        return self._perhaps_twice([self._as_fill(trade, moment_ns) for trade in trades])

    async def settlements(self, since_ns):
        endings = self._exchange.events(Ending, await self._read())
        listed = [each for each in endings if each.at_ns >= since_ns and not self._rules.is_on_chain]
        return self._perhaps_twice([records.Settlement(x.market, x.price, x.at_ns) for x in listed])

    async def payments(self, since_ns):
        paid = [each for each in await self._reported_cash(since_ns) if each.kind != "funding"]
        return [records.Payment(x.ref, x.kind, x.amount_usd, x.at_ns, x.market) for x in paid]

    async def open_orders(self):
        return [
            self._as_listed(each) for each in self._orders_by(await self._read()) if each.status == "open"
        ]

    async def order(self, order_ref, market_ref):
        orders = self._orders_by(await self._read())
        return next((self._as_listed(each) for each in orders if each.ref == order_ref), None)

    async def find(self, prepared):
        orders = self._orders_by(await self._read())
        return next((Accepted(each) for each in orders if each.identity == prepared.identity), None)

    async def prepare(self, market, terms, unique_id):
        await self._call()
        self._on_prepare()
        return Prepared(unique_id, market.ref, terms.model_dump_json(), 0)

    async def send(self, prepared):
        await self._process.stops_here_if_dead("before a send")
        exchange, terms = self._exchange, Terms.model_validate_json(prepared.payload)
        exchange.sends.append(send := Send(exchange, prepared.identity, prepared.market_ref, terms))
        self._on_send(send)
        if exchange.is_down or self._misbehaves("refuses"):
            send.may_still_land = False
            return Refused(Code.VENUE_REFUSED, "Refused.")
        if self._misbehaves("loses the order"):
            send.may_still_land = False
            return Unknown("No reply.")
        is_late = self._misbehaves("is late")
        travel_s = self._random.uniform(0.5, 3) if is_late else 0.01
        asyncio.get_running_loop().call_later(travel_s, exchange.land, send)
        await self._process.stops_here_if_dead("after a send")
        if self._misbehaves("loses the reply"):
            return Unknown("No reply.")
        await asyncio.sleep(travel_s + 0.001)
        trades = [trade for trade in exchange.events(Trade) if trade.order_ref == send.order.ref]
        reply = Accepted(send.order, () if self._rules.nets else tuple(self._as_fill(x, 0) for x in trades))
        await asyncio.sleep(self._random.uniform(0.5, 3) if self._misbehaves("is late") else 0.01)
        return reply

    async def cancel(self, order_ref, market_ref):
        await self._call()
        return self._change(order_ref, status="canceled")

    async def decrease(self, order_ref, market_ref, resting_count):
        await self._call()
        order = self._exchange.sends[int(order_ref[1:])].order
        return self._change(order_ref, count=min(order.count, order.filled_count + resting_count))

    def _change(self, order_ref, **changes):
        send = self._exchange.sends[int(order_ref[1:])]
        self._exchange.change(send, **changes)
        if self._misbehaves("loses the reply"):
            raise Refusal(Code.VENUE_UNAVAILABLE)
        return send.order

    async def _call(self):
        await asyncio.sleep(self._random.uniform(0.001, 0.03))
        await self._process.stops_here_if_dead()
        if self._exchange.is_down:
            raise Refusal(Code.VENUE_UNAVAILABLE)

    async def _read(self):
        """Returns the moment that it shows."""
        await self._call()
        if self._misbehaves("fails one read"):
            raise Refusal(Code.VENUE_UNAVAILABLE)
        lag_ns = self._random.randrange(READ_LAG_NS) if self._misbehaves("lags") else 0
        return self._exchange.clocks.true_ns() - lag_ns

    async def _reported_cash(self, since_ns):
        cash = self._exchange.events(Cash, await self._read())
        return self._perhaps_twice([each for each in cash if each.ref and each.at_ns >= since_ns])

    def _perhaps_twice(self, rows):
        return self._random.sample(rows * 2, 2 * len(rows)) if rows and self._misbehaves("repeats") else rows

    def _as_fill(self, trade, moment_ns):
        """Where the sides net, an agent's trade in NO is reported as the opposite one in YES."""
        side, count, price = trade.side, trade.count, trade.price
        if self._rules.nets and trade.trader and side == "no":
            side, count, price = "yes", -count, 1 - price
        return records.Fill(
            trade.ref, trade.order_ref, trade.market, side, "buy" if count > 0 else "sell", abs(count), price,
            trade.fee_usd, trade.fee_usd < 0, trade.at_ns, "normal" if trade.order_ref else "liquidation",
            has_failed=trade.failed_at_ns is not None and trade.failed_at_ns <= moment_ns,
        )  # fmt: skip

    def _as_listed(self, order):
        return order if self._exchange.lists_identities else replace(order, identity=None)

    def _orders_by(self, moment_ns):
        shown = (
            [order for at_ns, order in send.versions if at_ns <= moment_ns] for send in self._exchange.sends
        )
        return [versions[-1] for versions in shown if versions]


class MarginAdapter(Adapter):
    async def balances(self):
        return [records.Balance("margin", (await self.margin()).equity_usd, ZERO)]

    async def margin(self):
        cash_usd, held = self._exchange.account(await self._read())
        positions = [
            records.PositionMargin(market, count, ZERO, self._exchange.pits[market].fair, ZERO, ZERO, ZERO)
            for (market, _), count in held.items()
        ]
        equity_usd = cash_usd + sum(each.count * each.mark * self._rules.size for each in positions)
        return records.MarginState(equity_usd, ZERO, ZERO, equity_usd, equity_usd, ZERO, positions)

    async def funding_payments(self, market_ref, *, since_ns, limit, cursor):
        paid = [each for each in await self._reported_cash(since_ns) if each.kind == "funding"]
        return records.Page([
            records.FundingPayment(0, x.at_ns, x.market, ZERO, ZERO, ZERO, ZERO, x.amount_usd, False)
            for x in reversed(paid)
        ])  # fmt: skip

    async def funding_rates(self, *_, **__):
        raise AssertionError("only an agent's tool asks for this")

    funding_totals = funding_rates
