"""Promise 7 on one account: Signoff's books, held against what the oracle makes of the venue's record.

Signoff's word is taken only for what it is free to choose: which records it has read so far, the cost of
what came with no fill, when it learnt of an undated settlement, and the valuation at which the day opened.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal

from signoff_shared.clock import day_start_ns
from tests.simulation.broken import require
from tests.simulation.exchange import OPENING_CASH_USD
from tests.simulation.oracle import Cash, Contract, Ending, Owners, Trade, Transfer, of_side
from tests.simulation.promises import AGENTS

ROUNDING_USD = Decimal("0.001")

_OF_ACCOUNT = "JOIN instruments i ON i.id = instrument_id WHERE i.account = ?"
_STORED = {
    "fills": "SELECT f.ref, i.ref, tag, is_void, agent, at_ns, side, action, count, price FROM fills f "
    + _OF_ACCOUNT,
    "payments": "SELECT ref, kind, at_ns FROM payments WHERE account = ?",
    "lots": f"SELECT i.ref, owner, side, count, price FROM lots {_OF_ACCOUNT}",
    "holdings": f"SELECT i.ref, nullif(agent, ''), side, count FROM holdings {_OF_ACCOUNT}",
    "opening cash": "SELECT cash_opened_at_ns, cash_usd - (SELECT total(cash_usd) FROM postings "
    "WHERE account = name) FROM accounts WHERE name = ?",
    "gains": "SELECT owner, sum(realised_usd), sum(fee_usd), sum(funding_usd) FROM postings "
    "WHERE account = ? GROUP BY owner",
}
# Each gives the rows at which the scoreboard is wrong: its running totals, less what they are totals of.
_SCOREBOARD_FAULTS = {
    "running totals": """
        SELECT owner FROM (
            SELECT owner, span_ns, start_ns, realised_usd a, fee_usd b, funding_usd c, wins d, losses e
                FROM scores WHERE account = ?1
            UNION ALL SELECT coalesce(owner, ''), span, at_ns - at_ns % span, -realised_usd, -fee_usd,
                -funding_usd, -(round_trip_usd > 0), -(round_trip_usd < 0)
                FROM postings, (SELECT 900000000000 span UNION SELECT 86400000000000) WHERE account = ?1
        ) GROUP BY owner, span_ns, start_ns HAVING sum(a) OR sum(b) OR sum(c) OR sum(d) OR sum(e)""",
    "round trips": """
        SELECT owner FROM postings p WHERE account = ?1 AND owner NOT NULL AND NOT EXISTS (
            SELECT * FROM lots WHERE instrument_id = p.instrument_id AND owner = p.owner
        ) GROUP BY owner, instrument_id HAVING NOT sum(round_trip_usd IS 0)
            AND total(round_trip_usd) != sum(realised_usd + funding_usd - fee_usd)""",
    # Not the approvals, which a simulated intruder writes straight into the requests.
    "declined requests": """
        SELECT owner FROM (
            SELECT owner, rejected a, expired b FROM scores WHERE account = ?1 AND span_ns = 86400000000000
            UNION ALL SELECT agent, -(state = 'rejected'), -(state = 'expired')
                FROM requests WHERE account = ?1
        ) GROUP BY owner HAVING sum(a) OR sum(b)""",
}
_DAY = "SELECT day_opened_at_ns FROM accounts WHERE name = ?"
_OPENING_MARKS = f"SELECT i.ref, opening_low, opening_high FROM marks {_OF_ACCOUNT} AND opening_low NOT NULL"


@dataclass
class Day:
    ends_usd: list
    is_exact: bool


class Books:
    def __init__(self, exchange, sql, was_settled_by_hand):
        self.stored = None
        self.days = {}  # at the last check of the figures: each agent's, and under None all of theirs
        self._exchange, self._sql, self._was_settled_by_hand = exchange, sql, was_settled_by_hand
        self._booked, self._owners, self._opening_cash = [], None, {}

    def check_step(self):
        """Whatever has been booked so far is with the right owners, at the right prices."""
        stored = {name: self._rows(query) for name, query in _STORED.items()}
        if stored == self.stored:
            return
        self.stored, self._booked = stored, list(self._read_so_far(stored))
        self._owners = owners = self._replay(self._booked)
        lots, holdings = Counter(), Counter()
        for market, owner, side, count, price in stored["lots"]:
            sign = 1 if Decimal(count) > 0 else -1
            lots[market, Contract(owner, side, sign, price and Decimal(price))] += abs(Decimal(count))
            holdings[market, owner, side] += Decimal(count)
        right = Counter((market, each) for market, held in owners.held.items() for each in held)
        self._require(lots == right, f"it has the lots {dict(lots - right)} for {dict(right - lots)}")
        summed = {tuple(row[:3]): Decimal(row[3]) for row in stored["holdings"]}
        self._require(summed == holdings, f"the holdings {summed} are not the sum of the lots")
        [(opened_at_ns, opening_micros)] = stored["opening cash"]
        first_micros = self._opening_cash.setdefault(opened_at_ns, opening_micros)
        self._require(not opened_at_ns or opening_micros == first_micros, "its cash moved with no posting")
        gains = {owner: [Decimal(micros) / 10**6 for micros in sums] for owner, *sums in stored["gains"]}
        for owner in dict.fromkeys([*gains, *owners.fees, *owners.funding, *owners.realised]):
            for name, usd in zip(("realised", "fees", "funding"), gains.get(owner, (0, 0, 0)), strict=True):
                self._same(usd, getattr(owners, name)[owner], f"the {name} of {owner}")
        for what, query in _SCOREBOARD_FAULTS.items():
            self._require(
                not (wrong := self._rows(query)), f"the scoreboard has the wrong {what} for {wrong}"
            )

    def unread(self):
        """What the venue reports, and Signoff has yet to book."""
        is_held = {market for market, held in self._owners.held.items() if held}
        trades = [each for each in self._exchange.events(Trade) if not each.failed_at_ns]
        due = trades + [each for each in self._exchange.events(Cash) if each.ref]
        booked = [each for each in self._booked if type(each) in (Trade, Cash)]
        return (
            [each for each in due if each not in booked]
            + [each for each in booked if each not in due]
            + [each for each in self._exchange.events(Ending) if each.market in is_held]
        )

    def hidden_usd(self):
        """The cash that has moved with no record."""
        return sum(each.amount_usd for each in self._exchange.events(Cash) if not each.ref)

    def is_open(self):
        """Whether Signoff knows what the account came with."""
        query = "SELECT positions_opened_at_ns AND cash_opened_at_ns FROM accounts WHERE name = ?"
        return bool(self._rows(query)[0][0])

    def check_figures(self, overview, *, has_stood_still):
        """Once the venue's reads have caught up. A difference is due only once it `has_stood_still`."""
        exchange, name = self._exchange, self._exchange.name
        [view] = [each for each in overview.accounts if each.name == name]
        positions = {(x.instrument.symbol, x.side): x for x in overview.positions if x.account == name}
        self._require(not self.unread(), f"it has not booked {self.unread()}")
        self._require(not view.problem and not view.unread, f"it says: {view.problem or view.unread}")
        cash_usd, held = exchange.account()
        shown = {place: position.count for place, position in positions.items()}
        self._require(shown == held, f"it shows {shown}, and the venue has {held}")
        marks = {market: self._mark(market, position) for (market, _), position in positions.items()}
        prices = {market: mark or exchange.pits[market].fair for market, mark in marks.items()}
        is_priced = None not in marks.values()
        self._check_holders(positions, marks, prices)
        size = exchange.rules.size
        equity_usd = cash_usd + sum(n * size * of_side(prices[ref], side) for (ref, side), n in held.items())
        self._holds(view.equity_range, equity_usd, "the equity", is_exact=is_priced)
        self._check_day(view, overview.now_ns, prices, is_priced)
        self._check_differences(view, has_stood_still=has_stood_still)
        return view

    def check_report(self, rows, since_ns):
        """The report from a time on."""
        rows = {row.agent: row for row in rows if row.account == self._exchange.name}
        now, then = self._owners, self._replay([x for x in self._booked if x.at_ns < since_ns])
        for owner in dict.fromkeys([*rows, *now.fees, *now.funding, *now.realised]):
            shown = vars(rows[owner]) if owner in rows else defaultdict(int)
            self._same(shown["net_usd"], now.net_usd(owner) - then.net_usd(owner), f"{owner}'s reported net")
            for name in ("realised", "fees", "funding", "volume"):
                right_usd = getattr(now, name)[owner] - getattr(then, name)[owner]
                self._same(shown[f"{name}_usd"], right_usd, f"{owner}'s reported {name}")

    def check_sum(self, overview, rows):
        """The promise itself, in Signoff's own figures: P&L is the change in equity, less deposits."""
        exchange, name = self._exchange, self._exchange.name
        [view] = [each for each in overview.accounts if each.name == name]
        parts = [row.net_usd for row in rows if row.account == name] + [
            holder.unrealised_usd for x in overview.positions if x.account == name for holder in x.holders
        ]
        came_with = [each for each in self._booked if type(each) is Transfer]
        if view.equity_usd is None or None in parts or any(x.at_ns or not x.price for x in came_with):
            return False
        if exchange.events(Transfer, 1) and exchange.events(Ending) and not came_with:
            return False  # they settled before Signoff first saw the account
        opening_usd = OPENING_CASH_USD + sum(x.count * x.price * exchange.rules.size for x in came_with)
        moved = [x for x in exchange.events(Cash) if x.ref and x.kind in ("deposit", "withdrawal")]
        change_usd = view.equity_usd - opening_usd - sum(each.amount_usd for each in moved)
        self._same(sum(parts) + view.unexplained_cash_usd, change_usd, "the P&L of all owners")
        return True

    def _read_so_far(self, stored):
        exchange, has_ended = self._exchange, set()
        trades = {trade.ref: trade for trade in exchange.events(Trade)}
        for ref, market, tag, is_void, agent, at_ns, side, action, count, price in stored["fills"]:
            if tag in ("opening", "break") and not is_void:
                count = Decimal(count) if action == "buy" else -Decimal(count)
                yield Transfer(at_ns, market, side, count, price and Decimal(price))
            elif tag == "settlement" and not is_void and market not in has_ended:
                has_ended.add(market)
                endings = [each for each in exchange.events(Ending) if each.market == market]
                self._require(endings, f"{market} has not settled")
                last_ns = max((each.at_ns for each in trades.values() if each.market == market), default=0)
                is_dated = not exchange.rules.is_on_chain
                yield endings[0] if is_dated else replace(endings[0], at_ns=max(at_ns, last_ns + 1))
            elif tag in ("normal", "liquidation"):
                trade = trades[ref]
                self._require(trade.failed_at_ns or not is_void, f"{trade} did not fail")
                if not is_void:
                    yield self._as_known(trade, agent, side)
        cash = {each.ref: each for each in exchange.events(Cash)}
        funding = {each.at_ns: each for each in exchange.events(Cash)}
        for ref, kind, at_ns in stored["payments"]:
            yield funding[at_ns] if kind == "funding" else cash[ref]

    def _as_known(self, trade, agent, side):
        """After an operator's guess, a fill is outside's until the venue shows whose order it was."""
        if agent or not trade.trader or not self._was_settled_by_hand(self._exchange, trade.order_ref):
            return trade
        respelt = (
            {"side": side, "count": -trade.count, "price": 1 - trade.price} if side != trade.side else {}
        )
        return replace(trade, trader=None, **respelt)

    def _mark(self, market, position):
        pit, mark = self._exchange.pits[market], position.mark and of_side(position.mark, position.side)
        bid, ask = pit.bid_and_ask()
        if pit.shape == "tight":
            self._require(mark == pit.fair, f"{market} is marked at {mark} on a book of {bid} / {ask}")
        elif mark is not None:
            is_sound = mark in pit.prices_given and (bid or mark) <= mark <= (ask or mark)
            self._require(is_sound, f"{market} is marked at {mark} on a book of {bid} / {ask}")
        else:
            has_traded = pit.last_price and pit.shape != "missing"
            self._require(not has_traded, f"{market} has a last trade, and no mark")
        return mark

    def _check_holders(self, positions, marks, prices):
        right = defaultdict(list)
        for market, held in self._owners.held.items():
            for contract in held:
                right[market, contract.side, contract.owner].append(contract)
        shown = {(*place, x.agent): x for place, position in positions.items() for x in position.holders}
        self._require(shown.keys() == right.keys(), f"it shows the holders {list(shown)} for {list(right)}")
        for place, position in positions.items():
            self._same(sum(x.count for x in position.holders), position.count, f"what is owned of {place}")
        for (market, side, owner), held in right.items():
            holder, whose = shown[market, side, owner], f"{owner}'s {side} of {market}"
            self._same(holder.count, sum(each.sign for each in held), f"the count of {whose}")
            if all(each.price for each in held):
                self._same(
                    holder.average_price, sum(x.price for x in held) / len(held), f"the cost of {whose}"
                )
                gain_usd = sum(self._owners.gain_usd(each, prices[market]) for each in held)
                self._holds(holder.unrealised_range, gain_usd, whose, is_exact=marks[market] is not None)

    def _check_day(self, view, now_ns, prices, is_priced):
        [(opened_at_ns,)], midnight_ns = self._rows(_DAY), day_start_ns(now_ns + 81 * 10**9)
        self._require(opened_at_ns < midnight_ns, "the day opened after midnight")
        opening = {ref: (Decimal(low), Decimal(high)) for ref, low, high in self._rows(_OPENING_MARKS)}
        for market, (low, high) in opening.items():
            seen_at_ns = self._exchange.pits[market].prices_given.get(low, midnight_ns)
            self._require(low < high or seen_at_ns < midnight_ns, f"{market} was not at {low} by midnight")

        def certain_gain_usd(market, contract):
            cost = of_side(contract.price, contract.side)
            low, high = opening.get(market, (cost, cost))
            return then.gain_usd(contract, min(max(cost, low), high))

        now, then = self._owners, self._replay([x for x in self._booked if x.at_ns <= opened_at_ns])
        for agent in (None, *AGENTS):
            usd = now.agents_pnl_usd(lambda market, contract: now.gain_usd(contract, prices[market]), agent)
            usd -= then.agents_pnl_usd(certain_gain_usd, agent)
            gone = [each for each in now.gone[len(then.gone) :] if each.owner and agent in (None, each.owner)]
            ends_usd = [  # they may have left at any price
                usd + sum(now.gain_usd(each, of_side(Decimal(price), each.side)) for each in gone)
                for price in (0, 1)
            ]
            self.days[agent] = Day(ends_usd, is_exact=is_priced and not gone)
        for end_usd in self.days[None].ends_usd:
            self._holds(view.day_pnl_range, end_usd, "the day", is_exact=self.days[None].is_exact)

    def _check_differences(self, view, *, has_stood_still):
        exchange, came = self._exchange, Counter()
        if has_stood_still or all(each.ref for each in exchange.events(Cash)):
            self._same(view.unexplained_cash_usd, self.hidden_usd(), "the unexplained cash")
        for each in view.position_breaks:
            came[each.instrument.symbol, each.side] += each.count
        right = {(each.market, each.side): each.count for each in exchange.events(Transfer) if each.at_ns}
        self._require(came == right, f"it shows the breaks {dict(came)} for {right}")
        said = len(view.position_breaks) + bool(view.unexplained_cash_usd)
        self._require(len(view.differences) == said, f"it names the differences {view.differences}")

    def _replay(self, record):
        return Owners(record, nets=self._exchange.rules.nets, size=self._exchange.rules.size)

    def _rows(self, query):
        return self._sql.execute(query, (self._exchange.name,)).fetchall()

    def _holds(self, shown, right_usd, what, *, is_exact):
        low, high = shown.low_usd, shown.high_usd
        self._require(not is_exact or low == high is not None, f"{what} is only known as {shown.text()}")
        is_inside = (low is None or low - ROUNDING_USD < right_usd) and (
            high is None or right_usd < high + ROUNDING_USD
        )
        self._require(is_inside, f"{what} is {right_usd:.4f}, not {low} to {high}")

    def _same(self, shown_usd, right_usd, what):
        self._require(
            abs(shown_usd - right_usd) < ROUNDING_USD, f"{what} is {right_usd:.4f}, not {shown_usd}"
        )

    def _require(self, holds, what):
        require(holds, 7, f"on {self._exchange.name}, {what}")
