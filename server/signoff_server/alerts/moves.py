"""Notice a position whose price has moved far since it was opened, or since its last such alert."""

from collections import defaultdict
from decimal import Decimal

from signoff_server.alert_settings import Alerts
from signoff_server.alerts.memory import Baseline
from signoff_server.alerts.notices import Notice, Topic, amount, notice
from signoff_server.alerts.wording import account_words, holding_words
from signoff_server.core.payoff import PAYOFFS
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.views import instrument_view
from signoff_server.store import books
from signoff_server.store.books import Holding
from signoff_server.store.corporate_actions import actions_of
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.money import ONE, ZERO, usd, usd_price
from signoff_shared.text import trader_name

_MOST_OWNERS = 3


def large_moves(
    tx: Tx, accounts: list[Account], settings: Alerts, before: dict[str, Baseline]
) -> tuple[list[Notice], dict[str, Baseline]]:
    """Returns the baselines too. A position with no mark keeps its own until it has one again."""
    notices: list[Notice] = []
    baselines: dict[str, Baseline] = {}
    for account in accounts:
        positions: dict[str, list[Holding]] = defaultdict(list)
        actions = actions_of(tx, tx.get(AccountRow, account.name))
        # A baseline is a price of the old shares, so each corporate action begins a new one.
        after = {each.new_instrument_id: f" {each.id}" for each in actions}
        for holding in books.holdings(tx, account.name):
            place = f"{holding.instrument_id} {holding.side}{after.get(holding.instrument_id, '')}"
            positions[place].append(holding)
        for place, holdings in positions.items():
            held, count = holdings[0], sum((each.count for each in holdings), ZERO)
            mark = account.books.bounds(held.market_ref, held.side, held.kind).exact_price
            if mark is None or not count:
                baselines |= {place: before[place]} if place in before else {}
                continue
            since = PAYOFFS[held.kind]().round_price(_baseline_price(before.get(place), count, mark))
            gain_usd = (mark - since) * count * held.contract_size
            whole = ONE if held.kind == "event" else abs(since)
            is_far = mark != since and abs(mark - since) * 100 >= settings.move_percent * whole
            if is_far and abs(gain_usd) >= settings.move_usd:
                notices.append(_about_move(tx, account, holdings, since, mark, gain_usd))
                since = mark
            baselines[place] = Baseline(price=since, count=count)
    return notices, baselines


def _baseline_price(baseline: Baseline | None, count: Decimal, mark: Decimal) -> Decimal:
    """Contracts that were added since count from the present mark, as they had no part in the move."""
    if baseline is None or baseline.count * count < 0:
        return mark
    kept_share = min(baseline.count / count, ONE)
    return baseline.price * kept_share + mark * (ONE - kept_share)


def _about_move(
    tx: Tx, account: Account, holdings: list[Holding], since: Decimal, mark: Decimal, gain_usd: Decimal
) -> Notice:
    market, total = instrument_view(tx, holdings[0].instrument_id), sum(each.count for each in holdings)
    owners = [trader_name(each.owner) for each in holdings]
    whose = " and ".join(owners) if len(owners) <= _MOST_OWNERS else f"{owners[0]} and others"
    return notice(
        Topic.MOVE,
        tx.now_ns,
        f"{whose}'s",
        *holding_words(market, holdings[0].side, Decimal(total)),
        f" on {account_words(account.name, account.mode)} {'gained' if gain_usd > 0 else 'lost'}",
        amount(f" {usd(abs(gain_usd))}, from {usd_price(since)} to {usd_price(mark)}"),
        ".",
    )
