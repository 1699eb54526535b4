"""Who the agent is, and what its account holds."""

from decimal import Decimal
from typing import Literal

from pydantic import Field

from signoff_server.core.records import Session
from signoff_server.desk.marketdata.markets import Ability
from signoff_server.desk.risk.limit_usage import get_risk_state
from signoff_server.tools.arguments import CamelArguments
from signoff_server.tools.nord.markets import instrument_of, is_perpetual, market_id_of
from signoff_server.tools.nord.shapes import Answer, Digits, Page, PageArguments, SentId, answer
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import Exact
from signoff_shared.orders import Mode

Network = Literal["paper", "devnet", "mainnet"]

_NETWORKS: dict[Mode, Network] = {"paper": "paper", "demo": "devnet", "live": "mainnet"}


class Connection(CamelResult):
    profile: str = Field(description="this agent's name in Signoff")
    network: Network
    account: str = Field(description="its name in Signoff")
    owner: str | None = Field(description="null off Nord, as are the five below")
    account_id: str | None
    session_id: str | None
    session_public_key: str | None
    expiry: Digits | None = Field(description="Unix seconds")
    deadline: Digits | None
    ready: bool = Field(description="an order could be taken now; it may still need approval")
    not_ready_because: str | None
    approval_mode: Literal["require_human", "auto"]
    authority: str


@tool("Get the connection", "read")
async def nord_get_connection(call: Call, args: CamelArguments) -> Answer[Connection]:
    """Which agent you are, which account and network you trade on (mainnet is real money), whether its
    session is ready, and whether a human approves your orders. No key is ever returned."""
    risk = await get_risk_state(call.desk, call.caller)
    session: Session | None = None
    if call.markets.offers(Ability.SESSION):
        session = await call.portfolio.get_session()
    obstacles = (
        risk.policy.read_only and Code.READ_ONLY.meaning,
        not risk.can_trade and Code.TRADING_DISABLED.meaning,
        risk.halt and risk.halt.level == "halted" and risk.halt.cause,
        session and session.problem,
    )
    obstacle = next((each for each in obstacles if isinstance(each, str)), None)
    connection = Connection(
        profile=risk.agent,
        network=_NETWORKS[risk.mode],
        account=risk.account,
        owner=session.owner if session else None,
        account_id=session.account_ref if session else None,
        session_id=session.ref if session else None,
        session_public_key=session.public_key if session else None,
        expiry=_seconds(session.expires_at_ns) if session else None,
        deadline=_seconds(session.renewable_until_ns) if session else None,
        ready=obstacle is None,
        not_ready_because=obstacle,
        approval_mode=risk.policy.approval,
        authority="Signoff holds the keys. You can ask for orders within your limits, and cancel.",
    )
    return answer(call, connection)


def _seconds(at_ns: int | None) -> int | None:
    return None if at_ns is None else at_ns // SECOND_NS


class TokenBalance(CamelResult):
    token: str
    amount: Exact


class Account(CamelResult):
    account: str = Field(description="its name in Signoff")
    account_id: str | None = Field(description="null off Nord")
    balances: list[TokenBalance]
    risk: dict[str, Exact | bool | None] = Field(description="the venue's own figures, under its own names")
    equity: Exact | None = Field(description="null unless the venue reports it, which Nord does not")


@tool("Get the account", "read")
async def nord_get_account(call: Call, args: CamelArguments) -> Answer[Account]:
    """The account's balances and the venue's risk figures. Other agents and people may share the account.
    Equity is never worked out from other figures."""

    risk: dict[str, Decimal | bool | None]
    if call.markets.offers(Ability.STATEMENT):
        statement = await call.portfolio.get_statement()
        account_ref, equity_usd = statement.account_ref, None
        amounts, risk = statement.token_amounts, statement.risk
    elif call.markets.offers(Ability.MARGIN):
        margin = await call.portfolio.get_margin()
        account_ref, equity_usd = None, margin.equity_usd
        amounts = {"USDC": await call.portfolio.get_collateral_usd()}
        risk = {"imf": margin.initial_usd, "mmf": margin.maintenance_usd, "freeCollateral": margin.free_usd}
    else:
        raise Refusal(Code.NOT_SUPPORTED, f"The {call.about.venue} venue has no margin account.")
    balances = [TokenBalance(token=token, amount=amount) for token, amount in amounts.items()]
    return answer(
        call,
        Account(
            account=call.account, account_id=account_ref, balances=balances, risk=risk, equity=equity_usd
        ),
    )


class PositionArguments(PageArguments):
    market_id: SentId | None = Field(None, description="omit for every market")


class Perp(CamelResult):
    base_size: Exact = Field(description="never negative: isLong has the direction")
    is_long: bool
    price: Exact | None = Field(description="the average entry")
    size_price_pnl: Exact | None = Field(description="unrealised")
    funding_payment_pnl: Exact | None


class PositionRow(CamelResult):
    market_id: Digits
    symbol: str
    perp: Perp


@tool("List positions", "read")
async def nord_list_positions(call: Call, args: PositionArguments) -> Answer[Page[PositionRow]]:
    """The whole account's positions, including what other agents and people opened."""
    only = None if args.market_id is None else await instrument_of(call, args.market_id)
    positions = await call.portfolio.get_positions(with_marks=True)
    has_statement = call.markets.offers(Ability.STATEMENT)
    statement = await call.portfolio.get_statement() if has_statement else None
    rows = [
        PositionRow(
            market_id=await market_id_of(call, held.instrument.instrument_id),
            symbol=held.instrument.symbol,
            perp=Perp(
                base_size=abs(held.count),
                is_long=held.count > 0,
                price=held.average_price,
                size_price_pnl=held.unrealised_usd,
                funding_payment_pnl=statement.funding_pnl_usd.get(names.ref) if statement else None,
            ),
        )
        for held in positions
        if is_perpetual(held.instrument) and only in (None, held.instrument)
        for names in [await call.markets.get_names(held.instrument.instrument_id)]
    ]
    items, cursor = args.of(rows, lambda row: row.market_id)
    return answer(call, Page(items=items, next_cursor=cursor))
