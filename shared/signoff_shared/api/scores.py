"""The scoreboard and the statements. Amounts are dollars; one that is `None` is known only as its range."""

from typing import Literal

from signoff_shared.api.views import Point, Range, ReportRow
from signoff_shared.model import View
from signoff_shared.money import Exact
from signoff_shared.orders import Action, Mode, Side

FEW_TRADES = 30  # with fewer, luck alone explains most win rates


class Score(View):
    """How one owner has done on one account over a period."""

    agent: str | None  # or "operator:NAME". None: outside
    account: str
    mode: Mode
    is_stale: bool  # the account's venue cannot be read, so the figures are the last that were known
    realised_usd: Exact  # before fees
    unrealised_usd: Exact | None  # less what was unrealised when the period began
    unrealised_range: Range
    funding_usd: Exact
    dividends_usd: Exact  # the part of `funding_usd` that they are, after any tax withheld
    fees_usd: Exact
    net_usd: Exact | None  # realised, unrealised and funding, less fees
    net_range: Range
    wins: int  # round trips that ended with a gain after fees
    losses: int
    win_rate: Exact | None  # from 0 to 1. None: no round trip has ended
    worst_drawdown_usd: Exact | None  # the largest fall of net P&L from an earlier high
    worst_drawdown_range: Range
    approved: int  # by an operator or by a rule
    rejected: int
    expired: int
    declined_pnl_usd: Exact | None  # what the rejected and expired requests would have made
    declined_pnl_range: Range
    declined_is_hypothetical: Literal[True] = True
    declined_filled: int  # how many of them would have filled, if only in part
    declined_unknown: int  # how many are left out, because no book was kept for them
    declined_marked_at_ns: int | None  # the oldest price that the figure uses
    forecasts: int  # settled markets in which it gave a probability
    brier: Exact | None  # lower is better
    market_brier: Exact | None  # of the market's own prices at those moments
    rests_on_few: list[Literal["win_rate", "declined_pnl_usd", "brier"]]
    curve: list[Point]  # net P&L, oldest first


class Scoreboard(View):
    now_ns: int
    agents: list[Score]  # by account; in each the agents by name, then operators, then outside


class MarketRow(ReportRow):
    """One owner's figures in one market. With no market, the payments that were on none."""

    market: str | None
    title: str | None


class TradeRow(View):
    """One owner's part of a fill, a settlement or a payment."""

    at_ns: int
    account: str
    mode: Mode
    agent: str | None
    market: str | None
    kind: str  # "trade", "settlement", "liquidation", "funding" and so on
    action: Action | None
    side: Side | None  # only an event has one
    count: Exact | None
    price: Exact | None
    volume_usd: Exact
    fees_usd: Exact
    realised_usd: Exact
    funding_usd: Exact
    net_usd: Exact
    pending_id: int | None
