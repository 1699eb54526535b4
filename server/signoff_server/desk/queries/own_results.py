"""An agent's own record on its account: its score, its latest requests, and what traded its positions."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.requests import list_requests
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.queries.scoreboard import get_score
from signoff_server.store.corporate_actions import actions_of
from signoff_server.store.payment_owners import holders_at
from signoff_server.store.records import AccountRow, CorporateActionRow, InstrumentRow, RequestRow
from signoff_server.store.statements import newest_trades
from signoff_server.store.tx import Tx
from signoff_shared.api.scores import Score, TradeRow
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.orders import Purpose


@dataclass(frozen=True)
class OwnTrade:
    row: TradeRow
    asked_by: str | None  # None: it was no order of Signoff's
    purpose: Purpose | None


@dataclass(frozen=True)
class OwnConversion:
    """A corporate action that changed the count or the symbol of the agent's shares."""

    row: CorporateActionRow
    symbol: str
    new_symbol: str
    count: Decimal  # the agent's, before


@dataclass(frozen=True)
class OwnResults:
    score: Score
    requests: list[RequestView]  # newest first, as are the trades
    trades: list[OwnTrade]
    conversions: list[OwnConversion]


async def get_own_results(desk: Desk, caller: Caller, since_ns: int, limit: int) -> OwnResults:
    agent, account = caller.agent, desk.account(caller.account)
    await or_none(catch_up(desk, account, needs="fills"))
    if (score := await get_score(desk, account.name, agent, since_ns)) is None:  # just revoked or moved
        raise Refusal(
            Code.NOT_FOUND, f"This agent is no longer on account {account.name}.", hint="Call again."
        )

    def read_trades(tx: Tx) -> list[OwnTrade]:
        rows = newest_trades(tx, account.name, agent, since_ns, limit)
        asked = [tx.get(RequestRow, row.pending_id) if row.pending_id else None for row in rows]
        return [
            OwnTrade(row, request.agent, request.purpose) if request else OwnTrade(row, None, None)
            for row, request in zip(rows, asked, strict=True)
        ]

    requests = [
        each for each in await list_requests(desk, caller, limit=limit) if each.created_at_ns >= since_ns
    ]
    trades, conversions = await desk.store.scan(
        lambda tx: (read_trades(tx), _conversions(tx, account.name, agent, since_ns))
    )
    return OwnResults(score, requests, trades, conversions)


def _conversions(tx: Tx, account_name: str, agent: str, since_ns: int) -> list[OwnConversion]:
    account, found = tx.get(AccountRow, account_name), []
    for row in actions_of(tx, account):
        if row.converts_lots and row.at_ns >= since_ns:
            old, new = (tx.get(InstrumentRow, each) for each in (row.instrument_id, row.new_instrument_id))
            if count := holders_at(tx, account, old.id, row.at_ns - 1).get(agent):
                found.append(OwnConversion(row, old.symbol, new.symbol, count))
    return found
