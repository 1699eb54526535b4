"""What an agent has at stake in all its markets, and an account in one event, for the caps on those."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from signoff_server.core.events import AtStake, Stake, at_stake, exposure_usd
from signoff_server.core.payoff import PAYOFFS
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.store.events import account_stakes, owner_stakes
from signoff_server.store.instruments import instruments_by_id
from signoff_server.store.records import InstrumentRow
from signoff_server.store.tx import Tx
from signoff_shared.money import MICRO, ZERO


def agent_stakes(
    desk: Desk, tx: Tx, agent: str, accounts: Sequence[str], *, leaving_out: int = 0
) -> list[AtStake]:
    """On those accounts. `leaving_out` is a request that is being weighed against the rest."""
    found = []
    for stake, row in _with_markets(tx, owner_stakes(tx, agent)):
        is_weighed = stake.status == "waiting" and stake.request_id == leaving_out
        if row.account in accounts and (account := desk.accounts.get(row.account)) and not is_weighed:
            market, pricing = account.last_market(row.ref), account.books.prices.get(row.ref)
            payoff = market.payoff if market else PAYOFFS[row.kind](row.contract_size)
            found.append(at_stake(stake, payoff, pricing))
    return found


def margined_markets_to_price(desk: Desk, tx: Tx, account: Account) -> list[str]:
    """Those that count against an exposure cap, where even a resting order needs its market's mark."""
    capped = [each for each in desk.principals.agents.values() if each.policy.max_exposure_usd is not None]
    stakes = [
        stake for each in capped if account.name in each.accounts for stake in owner_stakes(tx, each.agent)
    ]
    rows = (row for _, row in _with_markets(tx, stakes))
    return sorted({row.ref for row in rows if row.account == account.name and PAYOFFS[row.kind].is_margined})


def largest_event_usd(tx: Tx, account: Account) -> Decimal:
    """The account's exposure to the event in which it has the most at stake."""
    by_event = defaultdict(list)
    for stake, row in _with_markets(tx, account_stakes(tx, account.name)):
        by_event[row.event_ref or row.ref].append(stake)
    amounts = (exposure_usd(stakes, account.books.prices) for stakes in by_event.values())
    return max(amounts, default=ZERO).quantize(MICRO)


def _with_markets(tx: Tx, stakes: list[Stake]) -> list[tuple[Stake, InstrumentRow]]:
    ids = sorted({stake.instrument_id for stake in stakes})
    rows = {row.id: row for row in instruments_by_id(tx, ids)} if ids else {}
    return [(stake, rows[stake.instrument_id]) for stake in stakes]
