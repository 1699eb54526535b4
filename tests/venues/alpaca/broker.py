"""A simulated margin account at Alpaca. Like the real one, it lends and sells short when an order asks it to.

Tests play the market, the companies and the account's owner through it.
"""

from dataclasses import replace
from decimal import ROUND_DOWN, Decimal
from fractions import Fraction

from signoff_shared.clock import SECOND_NS
from tests.venues.alpaca.ledger import NANO, Holding, Ledger, market_value_usd
from tests.venues.alpaca.listings import exact, listings, new_id, text
from tests.venues.alpaca.orders import Order, Rejection, check_terms, check_wash_trade
from tests.venues.alpaca.timeline import Timeline, is_open, next_session

GTC_LIFE_NS = 90 * 86_400 * SECOND_NS


class Broker:
    def __init__(self, clock, cash_usd):
        self.timeline = Timeline(clock)
        self.now_ns = self.timeline.now_ns
        self.ledger, self.listings, self.orders = Ledger(self.timeline, cash_usd), listings(), {}
        self.routing_s = 0  # for which an order stays `pending_new`
        self.cancel_s = 0  # for which an order stays `pending_cancel`, and can still fill
        self.rejects = 0  # how many of the next orders are rejected after their 200
        self.shorts = []  # the orders that asked to open one
        self.flags = {"status": "ACTIVE", "crypto_status": "ACTIVE"} | dict.fromkeys(
            ("trading_blocked", "account_blocked", "trade_suspended_by_user"), False
        )

    # What is true now, whatever reads say.

    def cash_usd(self):
        self.now_ns()
        return self.ledger.cash_usd

    def equity_usd(self):
        return self.cash_usd() + sum(market_value_usd(self.ledger.holdings))

    def profit_usd(self):
        """Equity less all deposits, the first included: what the P&L of all owners must add up to."""
        return self.equity_usd() - self.ledger.deposited_usd

    def held(self):
        self.now_ns()
        return {listing.symbol: each.qty for listing, each in self.ledger.holdings.items()}

    def open_orders(self, listing=None):
        self.now_ns()
        return [each for each in self.orders.values() if each.is_open and listing in (None, each.listing)]

    @property
    def last_order(self):
        self.now_ns()
        return next(reversed(self.orders.values()))

    # Orders.

    def place(self, symbol, side, qty=None, limit_price=None, *, notional=None, stop_price=None, **more):
        """By default a market order. Called from a test, it is the owner trading outside Signoff."""
        now_ns, listing = self.now_ns(), self.listing(symbol)
        if listing is None:
            raise Rejection(422, f'asset "{symbol}" not found')
        if notional:
            qty = (exact(notional) / (listing.ask if side == "buy" else listing.bid)).quantize(
                NANO, ROUND_DOWN
            )
        kind = "_".join(["stop"] * bool(stop_price) + ["limit"] * bool(limit_price)) or "market"
        more = {"type": kind, "time_in_force": "gtc" if listing.is_coin else "day"} | more
        amounts = {"qty": qty, "limit_price": limit_price, "stop_price": stop_price, "notional": notional}
        order = Order(listing, side, created_ns=now_ns, **{k: exact(v) for k, v in amounts.items()}, **more)
        if any(each.client_order_id == order.client_order_id for each in self.orders.values()):
            raise Rejection(422, "client_order_id must be unique", 40010001)
        if any(flag is True for flag in self.flags.values()):
            raise Rejection(403, "account is not authorized to trade")
        check_terms(order)
        check_wash_trade(order, self.open_orders())
        self._check_means(order)
        self._take(order)
        return order

    def listing(self, name):
        """By either spelling of its symbol, or by its id."""
        known = self.listings.values()
        return next((each for each in known if name in (each.symbol, each.position_symbol, each.id)), None)

    def buying_power_usd(self, cash_usd, holdings, open_orders):
        """With margin, and without."""
        values = dict(zip(holdings, market_value_usd(holdings), strict=True))
        stocks = [usd for listing, usd in values.items() if listing.asset_class == "us_equity"]
        held_usd = sum(each.held_usd for each in open_orders)
        lent_usd = max(0, 2 * (cash_usd + sum(stocks)) - sum(map(abs, stocks)) - held_usd)
        return lent_usd, max(0, min(cash_usd - held_usd, lent_usd / 2))

    def _check_means(self, order):
        listing, held = order.listing, self.ledger.qty(order.listing)
        others = self.open_orders(listing)
        is_closing = held > 0 if order.side == "sell" else held < 0
        if is_closing or (order.side == "sell" and listing.is_coin):
            free = abs(held) - sum(each.leaves_qty for each in others if each.side == order.side)
            if order.qty > free:
                what = f"balance for {listing.symbol[:-4]}" if listing.is_coin else "qty available for order"
                message = f"insufficient {what} (requested: {text(order.qty)}, available: {text(free)})"
                raise Rejection(403, message, available=text(free), symbol=listing.position_symbol)
            return
        powers = self.buying_power_usd(self.ledger.cash_usd, self.ledger.holdings, self.open_orders())
        power_usd = powers[listing.asset_class != "us_equity"]
        if (order.held_usd or order.qty * listing.ask) > power_usd:
            raise Rejection(403, "insufficient buying power", buying_power=text(power_usd))
        if order.side == "sell":
            self.shorts.append(order)
            if order.qty % 1:
                raise Rejection(422, "fractional orders cannot be sold short")
            if not listing.is_shortable:
                raise Rejection(422, f'asset "{listing.symbol}" cannot be sold short')
            if self.equity_usd() < 2000:
                raise Rejection(403, "account is not allowed to short")
            if any(each.side == "buy" for each in others):
                raise Rejection(403, "cannot open a short sell while a long buy order is open")

    def _take(self, order):
        now_ns = self.now_ns()
        opens_ns, closes_ns = next_session(now_ns, order.extended_hours)
        is_queued = not order.listing.is_coin and now_ns < opens_ns
        is_rejected, self.rejects = self.rejects > 0, max(0, self.rejects - 1)
        self.orders[order.id] = order
        order.expires_ns = now_ns + GTC_LIFE_NS if order.time_in_force == "gtc" else closes_ns
        order.become("accepted" if is_queued else "pending_new", now_ns)
        order.reply = order.body
        self.timeline.at(order.expires_ns, lambda: self.end(order.id, "expired"))
        if is_rejected:
            self.timeline.after(self.routing_s, lambda: self.end(order.id, "rejected"))
        elif is_queued:
            self.timeline.at(opens_ns, lambda: self._route(order))
        else:
            self.timeline.after(self.routing_s, lambda: self._route(order))

    def _route(self, order):
        if not order.is_open:
            return
        order.is_routed = True
        if order.status != "pending_cancel":
            order.become("new", self.now_ns())
        if order.time_in_force != "fok" or order.qty <= order.listing.size:
            self._match(order, is_maker=False)
        if order.time_in_force in ("ioc", "fok"):
            self.end(order.id, "canceled")

    def _match(self, order, is_maker):
        listing, sign, now_ns = order.listing, 1 if order.side == "buy" else -1, self.now_ns()
        if not (order.is_open and order.is_routed):
            return
        if not listing.is_coin and not is_open(now_ns, order.extended_hours):
            self.timeline.at(next_session(now_ns, order.extended_hours)[0], lambda: self._match(order, False))
            return
        price = listing.ask if order.side == "buy" else listing.bid
        is_waiting = order.stop_price and sign * (listing.last - order.stop_price) < 0
        is_priced_out = order.limit_price and sign * (price - order.limit_price) > 0
        if price and listing.size and not is_waiting and not is_priced_out:
            is_maker = is_maker and order.type == "limit"
            qty = min(order.leaves_qty, listing.size)
            self.fill(order.id, qty, order.limit_price if is_maker else price, is_maker=is_maker)

    def fill(self, order_id, qty=None, price=None, *, is_maker=True):
        """Somebody trades against an open order: by default all of it, at its limit."""
        now_ns, order = self.now_ns(), self.orders[order_id]
        qty, price = exact(qty) or order.leaves_qty, exact(price) or order.limit_price
        assert order.is_open and qty <= order.leaves_qty, order.body
        order.filled_qty += qty
        order.filled_usd += qty * price
        working = "pending_cancel" if order.status == "pending_cancel" else "partially_filled"
        order.become(working if order.leaves_qty else "filled", now_ns)
        self.ledger.trade(order, qty, price, is_maker)

    def cancel(self, order_id):
        now_ns, order = self.now_ns(), self.orders.get(order_id)
        if order is None:
            raise Rejection(404, f"order not found for {order_id}")
        if order.status in ("canceled", "pending_cancel"):
            return
        if not order.is_open or order.status == "pending_replace":
            raise Rejection(422, f'order is already in "{order.status}" state')
        order.become("pending_cancel", now_ns)
        self.timeline.after(self.cancel_s, lambda: self.end(order_id, "canceled"))

    def end(self, order_id, status):
        """Gives an open order any status, be it one that ends it or not."""
        now_ns, order = self.now_ns(), self.orders[order_id]
        if order.is_open:
            order.become(status, now_ns)

    def replace(self, order_id, qty=None, limit_price=None):
        """As from Alpaca's own screens. The successor has new ids, and by default what was left to fill."""
        now_ns, old = self.now_ns(), self.orders[order_id]
        changes = {"qty": exact(qty) or old.leaves_qty, "limit_price": exact(limit_price) or old.limit_price}
        new = replace(old, created_ns=now_ns, client_order_id=new_id(), replaces=old.id, **changes)
        old.replaced_by = new.id
        old.become("replaced", now_ns)
        self._take(new)
        return new

    # The world outside.

    def quote(self, symbol, bid, ask=None, size=None):
        """Moves the market, and fills the orders that it reaches. Positions are valued at the middle."""
        self.now_ns()
        listing = self.listings[symbol]
        listing.bid, listing.ask = exact(bid), exact(bid if ask is None else ask)
        listing.size = listing.size if size is None else exact(size)
        if listing.bid and listing.ask:
            listing.last = (listing.bid + listing.ask) / 2
        for order in self.open_orders(listing):
            self._match(order, is_maker=True)

    def deposit(self, usd, kind=None):
        """Below zero, a withdrawal."""
        self.ledger.deposited_usd += exact(usd)
        return self.ledger.pay(kind or ("CSD" if exact(usd) > 0 else "CSW"), usd)

    def dividend(self, symbol, per_share_usd, withheld_rate=0):
        """A short position pays it."""
        qty = self.held()[symbol]
        usd = round(qty * exact(per_share_usd), 2)
        about = {"symbol": symbol, "qty": text(qty), "per_share_amount": text(exact(per_share_usd))}
        self.ledger.pay("DIV", usd, activity_sub_type="CDIV", **about)
        if withheld_rate:
            self.ledger.pay("DIVNRA", -round(usd * exact(withheld_rate), 2), **about)

    def split(self, symbol, new, old=1, *, delay_s=0):
        """`new` shares for `old`. Open orders are replaced, or in a reverse split canceled.

        The position changes at once, and the first of its two rows shows after `delay_s`.
        """
        listing, ratio = self.listings[symbol], Fraction(new, old)
        orders = self.open_orders(listing)

        def shares(qty):
            return (qty * new / old).quantize(NANO, ROUND_DOWN)

        listing.bid, listing.ask = (round(price * old / new, 2) for price in (listing.bid, listing.ask))
        listing.last = listing.last * old / new
        if before := self.ledger.holdings.get(listing):
            after = Holding(symbol, shares(before.qty), before.average_price * old / new)
            self._exchange(listing, before, after, "SPLIT", "FSPLIT" if ratio > 1 else "RSPLIT", delay_s)
        for order in orders:
            if ratio > 1 and order.type == "limit":
                price = (order.limit_price * old / new).quantize(Decimal("0.01"), ROUND_DOWN)
                self.replace(order.id, shares(order.leaves_qty), price)
            else:
                self.end(order.id, "canceled")

    def rename(self, symbol, new_symbol, *, replaces_orders=False, keeps_id=True, delay_s=0):
        """The old symbol is no longer listed. Open orders are canceled, unless `replaces_orders`."""
        orders = self.open_orders(self.listings[symbol])
        listing = self.listings[new_symbol] = self.listings.pop(symbol)
        listing.symbol = new_symbol
        if not keeps_id:
            listing.id = listing.position_id = new_id()
        if before := self.ledger.holdings.get(listing):
            after = replace(before, symbol=new_symbol)
            self._exchange(listing, before, after, "NC", "SNC" if keeps_id else "SCNC", delay_s)
        for order in orders:
            if replaces_orders:
                self.replace(order.id)
            else:
                self.end(order.id, "canceled")

    def _exchange(self, listing, before, after, kind, sub_kind, delay_s):
        """The spec gives these rows no shape. Users show a pair, the second made some 40 s later."""
        self.ledger.move(0, listing, after)
        value = text(round(before.qty * before.average_price, 2))
        change = f"From QTY:{text(-before.qty)}, To QTY:{text(after.qty)}, Position Value:{value}"
        shared = {"activity_sub_type": sub_kind, "group_id": new_id()}
        for verb, each, qty, later_s in (("REMOVE", before, -before.qty, 0), ("ADD", after, after.qty, 40)):
            self.ledger.report(
                kind,
                created_ns=self.now_ns() + later_s * SECOND_NS,
                delay_s=delay_s + later_s,
                description=f"{verb}, {change}" if kind == "SPLIT" else "",
                symbol=each.symbol,
                qty=text(qty),
                price=text(round(each.average_price, 2)),
                **shared,
            )
