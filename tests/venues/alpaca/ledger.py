"""The simulated account's cash, positions and activities, and the fees that it pays."""

from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from signoff_shared.clock import SECOND_NS
from tests.venues.alpaca.listings import exact, new_id, text
from tests.venues.alpaca.timeline import History, local, next_session, stamp, trading_days

CENT, NANO = Decimal("0.01"), Decimal("1e-9")
COIN_FEE_RATES = {  # by tier: maker, taker
    1: (Decimal("0.0015"), Decimal("0.0025")),
    2: (Decimal("0.0012"), Decimal("0.0022")),
    3: (Decimal("0.0010"), Decimal("0.0020")),
}
# Made up, though of the right size: of a sale's dollars, of each share sold, and of each share traded.
REG_RATE, TAF_USD, CAT_USD = Decimal("0.0000278"), Decimal("0.000166"), Decimal("0.0000265")


@dataclass(frozen=True)
class Holding:
    symbol: str  # as positions spell it
    qty: Decimal = Decimal(0)  # below zero when short
    average_price: Decimal = Decimal(0)


@dataclass
class Activity:
    row: dict
    created_ns: int
    shown_ns: int


class Ledger:
    def __init__(self, timeline, cash_usd):
        self.timeline, self.activities, self.history = timeline, [], History()
        self.cash_usd = self.deposited_usd = self.lowest_cash_usd = exact(cash_usd)
        self.holdings = {}  # by listing
        self.crypto_tier = 1
        self.fee_delay_s = 33 * 3600  # until a coin's fee shows among the activities
        self.rounds_fills = True  # each moves cash by whole cents
        self._owed_usd = Counter()
        self.history.add(0, (self.cash_usd, {}))
        self.report("JNLC", cash_usd, created_ns=timeline.now_ns() - 7 * 86_400 * SECOND_NS, delay_s=None)

    def qty(self, listing):
        return self.holdings[listing].qty if listing in self.holdings else Decimal(0)

    def move(self, usd=0, listing=None, holding=None):
        """Changes cash and one position at a stroke, and reports nothing."""
        now_ns = self.timeline.now_ns()
        self.cash_usd += usd
        self.lowest_cash_usd = min(self.lowest_cash_usd, self.cash_usd)
        if listing:
            self.holdings = {
                key: each for key, each in (self.holdings | {listing: holding}).items() if each.qty
            }
        self.history.add(now_ns, (self.cash_usd, self.holdings))

    def report(self, kind, usd=0, *, created_ns=None, delay_s=0, day=None, **fields):
        """A row other than a fill. Its id starts with midnight, so it sorts behind that day's fills."""
        now_ns = self.timeline.now_ns()
        created_ns = created_ns or now_ns
        day = day or local(created_ns).date()
        row = {
            "id": f"{day:%Y%m%d}000000000::{new_id()}",
            "activity_type": kind,
            "date": str(day),
            "created_at": stamp(created_ns, 6),
            "net_amount": text(exact(usd)),
            "description": "",
            "status": "executed",
            "currency": "USD",
        } | fields
        shown_ns = created_ns if delay_s is None else now_ns + round(delay_s * SECOND_NS)
        self.activities.append(Activity(row, created_ns, shown_ns))
        return row

    def pay(self, kind, usd, **fields):
        """Moves cash, and reports it."""
        self.move(exact(usd))
        return self.report(kind, usd, **fields)

    def trade(self, order, qty, price, is_maker):
        """Books a fill that `order` already counts."""
        listing, is_buy = order.listing, order.side == "buy"
        before = self.holdings.get(listing, Holding(listing.position_symbol))
        usd = qty * price * listing.multiplier
        change, fee_usd = qty if is_buy else -qty, 0
        self._report_fill(order, qty, price, "sell_short" if not is_buy and before.qty <= 0 else order.side)
        if not listing.is_coin:
            self._owe_regulators(qty, usd, is_buy)
        elif is_buy:
            fee = self._coin_fee(qty, is_maker, NANO)
            change -= fee
            self._report_coin_fee("Non USD", symbol=before.symbol, qty=text(-fee), price=text(price))
        else:
            fee_usd = self._coin_fee(usd, is_maker, CENT)
            self._report_coin_fee("USD", -fee_usd)
        average = before.average_price
        if before.qty * change >= 0:
            average = (before.qty * average + change * price) / (before.qty + change)
        usd = round(usd, 2) if self.rounds_fills else usd
        self.move(
            -usd if is_buy else usd - fee_usd, listing, Holding(before.symbol, before.qty + change, average)
        )

    def _report_fill(self, order, qty, price, side):
        now_ns = self.timeline.now_ns()
        row = {
            "id": f"{local(now_ns):%Y%m%d%H%M%S}{now_ns % SECOND_NS // 10**6:03}::{new_id()}",
            "activity_type": "FILL",
            "transaction_time": stamp(now_ns, 6),
            "type": "partial_fill" if order.leaves_qty else "fill",
            "price": text(price),
            "qty": text(qty),
            "side": side,
            "symbol": order.symbol,
            "leaves_qty": text(order.leaves_qty),
            "order_id": order.id,
            "cum_qty": text(order.filled_qty),
            "order_status": "partially_filled" if order.leaves_qty else "filled",
            "swap_rate": "1",
        }
        self.activities.append(Activity(row, now_ns, now_ns))

    def _coin_fee(self, received, is_maker, step):
        return (received * COIN_FEE_RATES[self.crypto_tier][not is_maker]).quantize(step, ROUND_UP)

    def _report_coin_fee(self, currency, usd=0, **fields):
        """As recorded: made just after the fill, dated the next business day, and shown much later."""
        now_ns = self.timeline.now_ns()
        self.report(
            "CFEE",
            usd,
            created_ns=now_ns + 370 * 10**6,
            delay_s=self.fee_delay_s,
            day=next(trading_days(local(now_ns).date())),
            description=f"Coin Pair Transaction Fee ({currency})",
            **fields,
        )

    def _owe_regulators(self, qty, usd, is_buy):
        if not self._owed_usd:
            self.timeline.at(next_session(self.timeline.now_ns(), is_extended=True)[1], self._pay_regulators)
        self._owed_usd.update({"CAT": qty * CAT_USD})
        if not is_buy:
            self._owed_usd.update({"REG": usd * REG_RATE, "TAF": qty * TAF_USD})

    def _pay_regulators(self):
        owed_usd, self._owed_usd = self._owed_usd, Counter()
        for kind, usd in owed_usd.items():
            self.pay("FEE", -usd.quantize(CENT, ROUND_UP), activity_sub_type=kind, description=f"{kind} fee")


def market_value_usd(holdings):
    """Of each position, below zero for a short."""
    return [each.qty * listing.last * listing.multiplier for listing, each in holdings.items()]
