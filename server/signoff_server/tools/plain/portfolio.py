"""What the account holds, and how the agent has done."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP

from pydantic import Field

from signoff_server.core.corporate_actions import name_of
from signoff_server.desk.queries.own_results import OwnConversion, OwnTrade, get_own_results
from signoff_server.tools.arguments import Arguments, invalid
from signoff_server.tools.plain.requests import Request
from signoff_server.tools.plain.shapes import Dollars, OnAccount, on_account, range_if_unknown, side_if_any
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import MOST_ROW_BYTES, IfAny, Result, Time, fitting
from signoff_shared.api.scores import FEW_TRADES, Score
from signoff_shared.api.views import Holder, PositionView, Range, StopState
from signoff_shared.clock import DAY_NS, HOUR_NS, day_start_ns, ns_of
from signoff_shared.money import CENT, NANO, ZERO, Exact, quantity, usd
from signoff_shared.orders import Action
from signoff_shared.text import clip, counted

_MOST_LISTED = 20
_AGO_NS = {"h": HOUR_NS, "d": DAY_NS, "w": 7 * DAY_NS}
_CLOSES = {"close": "a close", "flatten": "a flatten", "stop": "a stop", "take": "a take-profit"}


class Stop(Result):
    stop_price: IfAny[Dollars]
    take_price: IfAny[Dollars]
    state: StopState


class Position(Result):
    symbol: str
    title: str
    side: IfAny[str] = None
    owner: str | None = Field(description="an agent, operator:NAME or outside; null: not yet booked")
    is_yours: bool
    count: Exact = Field(description="negative: short")
    unit: IfAny[str] = Field(None, description="on spot: share, or the coin")
    average_price: Dollars | None
    cost_usd: Dollars | None = Field(description="count at average_price, without fees")
    mark: Dollars | None
    pnl_usd: Dollars | None = Field(description="at the mark, before fees")
    pnl_range: IfAny[str] = Field(None, description="where pnl_usd is null")
    stops: IfAny[list[Stop]] = Field(None, description="an operator's, which would close it")
    note: IfAny[str] = None


class Portfolio(OnAccount):
    cash_usd: Dollars = Field(description="free to trade with; the account's, which others may share")
    cash_in_use_usd: Dollars = Field(description="held for resting orders and as margin")
    positions: list[Position] = Field(description="a row for each owner, yours first")
    truncated: bool = Field(description="true: there are more than fit")


@tool("Get cash and positions", "read")
async def get_portfolio(call: Call, args: Arguments) -> Portfolio:
    """The account's cash, and each position with its symbol, owner, cost and P&L. Others may share the
    account: trade only what has is_yours. An operator may close your positions, or set stops on them."""
    positions, balances = await call.portfolio.get_owned_positions(), await call.portfolio.get_balances()
    rows = [row for position in positions for row in _by_owner(call, position)]
    shown = fitting(sorted(rows, key=lambda row: not row.is_yours))
    return Portfolio(
        **on_account(call),
        cash_usd=sum((balance.available_usd for balance in balances), ZERO),
        cash_in_use_usd=sum((balance.held_usd for balance in balances), ZERO),
        positions=shown,
        truncated=len(shown) < len(rows),
    )


def _by_owner(call: Call, position: PositionView) -> list[Position]:
    """What the venue shows beyond the books, or short of them, is a row with no owner."""
    instrument = position.instrument
    contract_size = call.desk.instrument_names[instrument.instrument_id].contract_size

    def row(holder: Holder, owner: str | None) -> Position:
        price = holder.average_price
        cost_usd = None if price is None else holder.count * contract_size * price
        stops = [Stop(**dict(stop)) for stop in position.stops if stop.owner in (None, holder.agent or "")]
        return Position(
            symbol=instrument.symbol,
            title=clip(instrument.title, 120),
            side=side_if_any(instrument, position.side),
            owner=owner,
            is_yours=holder.agent == call.caller.name,
            count=holder.count,
            unit=instrument.unit,
            average_price=price,
            cost_usd=None if cost_usd is None else cost_usd.quantize(CENT, ROUND_HALF_UP),
            mark=position.mark,
            pnl_usd=holder.unrealised_usd,
            pnl_range=range_if_unknown(holder.unrealised_range),
            stops=stops or None,
        )

    rows = [row(holder, holder.agent or "outside") for holder in position.holders]
    if unbooked := position.count - sum(holder.count for holder in position.holders):
        unknown = Range(low_usd=None, high_usd=None)
        nobody = Holder(
            agent=None, count=unbooked, average_price=None, unrealised_usd=None, unrealised_range=unknown
        )
        note = "No position: the venue's count less the owners'. It usually goes once a trade is booked."
        rows.append(row(nobody, None).model_copy(update={"note": note, "stops": None, "pnl_range": None}))
    return rows


class Period(Arguments):
    since: str | None = Field(
        None, max_length=100, description='an ISO date or time, "today" (UTC) or "7d"; omit for all time'
    )

    def since_ns(self, now_ns: int) -> int:
        text = (self.since or "all").strip().lower()
        if text in (
            named := {"all": 0, "today": day_start_ns(now_ns), "yesterday": day_start_ns(now_ns - DAY_NS)}
        ):
            return named[text]
        if ago := re.fullmatch(r"(\d{1,4}) ?(h|hours?|d|days?|w|weeks?)( ago)?", text, re.ASCII):
            return max(now_ns - int(ago[1]) * _AGO_NS[ago[2][0]], 0)
        with suppress(ValueError, OverflowError):
            at = datetime.fromisoformat(text.upper() + "-01" * bool(re.fullmatch(r"\d{4}-\d\d", text)))
            if (at_ns := ns_of(at.replace(tzinfo=at.tzinfo or UTC))) <= now_ns:
                return max(at_ns, 0)
        raise invalid("since", 'give a time in the past, like "2026-03-31", "2026-03-31T14:00Z" or "7d".')


class Trade(Result):
    at: Time
    symbol: str | None
    action: Action | None
    side: IfAny[str] = None
    count: Exact | None
    price: Dollars | None
    fees_usd: Dollars
    realised_usd: Dollars = Field(description="before fees")
    by: str = Field(description="you, or who or what else traded your position")
    pending_id: IfAny[int] = Field(None, description="if the request was yours")
    dividend_usd: IfAny[Dollars] = Field(None, description="negative: tax withheld")
    note: IfAny[str] = None


class Results(OnAccount):
    summary: str
    net_usd: Dollars | None = Field(description="realised, unrealised and funding, less fees")
    net_range: IfAny[str] = Field(None, description="where net_usd is null")
    realised_usd: Dollars
    unrealised_usd: Dollars | None
    funding_usd: Dollars = Field(description="with dividends and interest")
    dividends_usd: Dollars = Field(description="the part of funding_usd that is dividends, after tax")
    fees_usd: Dollars
    wins: int = Field(description="round trips that ended with a gain after fees")
    losses: int
    approved: int
    rejected: int
    expired: int
    brier: IfAny[Exact] = Field(None, description="the score of your probabilities; lower is better")
    market_brier: IfAny[Exact] = Field(None, description="that of the market's prices at those moments")
    requests: list[Request] = Field(description="the latest 20, newest first")
    trades: list[Trade] = Field(
        description="the latest 20 fills, settlements, dividends and splits, newest first"
    )


@tool("Get your results", "read")
async def get_results(call: Call, args: Period) -> Results:
    """Your own record: P&L, wins and losses, your latest requests with the human's reasons and notes, and
    your latest trades, with those by which an operator or a stop closed your position. Learn from it."""
    own = await get_own_results(call.desk, call.caller, args.since_ns(call.desk.clock()), _MOST_LISTED)
    score = own.score
    trades = [*(_trade(call, each) for each in own.trades), *map(_conversion, own.conversions)]
    return Results(
        **dict(score) | on_account(call) | {"net_range": range_if_unknown(score.net_range)},
        summary=_summary(score),
        requests=fitting([Request.of(each, 300) for each in own.requests], MOST_ROW_BYTES // 2),
        trades=sorted(trades, key=lambda each: each.at, reverse=True)[:_MOST_LISTED],
    )


def _summary(score: Score) -> str:
    trips = score.wins + score.losses
    won = f"{score.wins} of {counted(trips, 'round trip')} won" if trips else "No round trip has ended"
    return (
        f"Net {score.net_range.text(signed=True)} after {usd(score.fees_usd)} of fees. "
        f"{won}{', too few to judge by' * (0 < trips < FEW_TRADES)}. "
        f"Requests: {score.approved} approved, {score.rejected} rejected, {score.expired} expired."
        f"{' The venue does not answer, so these are the last figures known.' * score.is_stale}"
    )


def _trade(call: Call, trade: OwnTrade) -> Trade:
    row, is_own = trade.row, trade.asked_by == call.caller.name
    if trade.asked_by is None:
        by = "a trade outside Signoff" if row.kind == "trade" else row.kind
    elif is_own:
        by = "you"
    else:
        by = f"{_CLOSES.get(trade.purpose or '', 'an order')} of {trade.asked_by}"
    own_id = row.pending_id if is_own else None
    paid_usd = row.funding_usd if row.kind == "dividend" else None
    return Trade(
        **dict(row) | {"pending_id": own_id}, at=row.at_ns, symbol=row.market, by=by, dividend_usd=paid_usd
    )


def _conversion(own: OwnConversion) -> Trade:
    new_count = quantity((own.count * own.row.new_count / own.row.old_count).quantize(NANO))
    return Trade(
        at=own.row.at_ns,
        symbol=own.symbol,
        action=None,
        count=None,
        price=None,
        fees_usd=ZERO,
        realised_usd=ZERO,
        by=name_of(own.row.kind),
        note=f"Your {quantity(own.count)} became {new_count} of {own.new_symbol}, at the same cost.",
    )
