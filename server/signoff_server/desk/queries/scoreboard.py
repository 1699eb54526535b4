"""How each owner has done. It reads running totals and prices in memory, and asks no real venue."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from typing import Any

from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds
from signoff_server.core.scoring import Swing
from signoff_server.desk.context.book_state import Books
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.following import follow_all, latest_price
from signoff_server.desk.posttrade.owner_pnl import unrealised_by_owner
from signoff_server.store import hindsight, scores, statements, valuations
from signoff_server.store.hindsight import Declined
from signoff_server.store.principals import all_agents
from signoff_server.store.records import AccountRow, InstrumentRow
from signoff_server.store.scores import QUARTER_NS, Totals
from signoff_server.store.tx import Tx
from signoff_shared.api.scores import FEW_TRADES, Score, Scoreboard
from signoff_shared.api.views import Point
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ZERO
from signoff_shared.orders import Mode

_MOST_CURVE_POINTS = 120
_MOST_FINE_CURVE_NS = 4 * DAY_NS  # a longer curve has a point for each day
_RATE_STEP = Decimal("0.0001")


@dataclass(frozen=True)
class AgentRecord:
    net: Bounds  # with open positions at their marks, and after fees
    wins: int  # round trips
    losses: int
    approved: int
    rejected: int
    expired: int


def agent_record(desk: Desk, tx: Tx, agent: str, mode: Mode) -> AgentRecord:
    """Over all the accounts of one mode, since their books began. It reads a row for each day."""
    net, found = NOTHING, []
    for account in scores.accounts(tx):
        if account.mode == mode and (totals := scores.totals(tx, account.name).get(agent)):
            found.append(totals)
            net += unrealised_by_owner(tx, account, _memory(desk, account))[agent] + totals.booked_usd
    counts = ("wins", "losses", "approved", "rejected", "expired")
    return AgentRecord(net, *(sum(getattr(totals, name) for totals in found) for name in counts))


async def get_scoreboard(desk: Desk, since_ns: int = 0) -> Scoreboard:
    """The period begins at the start of the quarter of an hour that `since_ns` is in."""
    since_ns -= since_ns % QUARTER_NS
    for account in list(desk.accounts.values()):
        if account.capabilities.simulated:
            await follow_all(desk, account)

    def read(tx: Tx) -> Scoreboard:
        rows = [score for account in scores.accounts(tx) for score in _scores(desk, tx, account, since_ns)]
        return Scoreboard(now_ns=tx.now_ns, agents=rows)

    return await desk.store.read(read)


async def get_score(desk: Desk, account_name: str, owner: str, since_ns: int) -> Score | None:
    """One row of the scoreboard. An agent always has one on its own account."""
    since_ns -= since_ns % QUARTER_NS
    rows = await desk.store.read(lambda tx: _scores(desk, tx, tx.get(AccountRow, account_name), since_ns))
    return next((row for row in rows if row.agent == owner), None)


def _memory(desk: Desk, account: AccountRow) -> Books:
    """One that has left config.toml has no prices."""
    return desk.accounts[account.name].books if account.name in desk.accounts else Books()


def _scores(desk: Desk, tx: Tx, account: AccountRow, since_ns: int) -> list[Score]:
    name, memory = account.name, _memory(desk, account)
    ever = scores.totals(tx, name)
    in_period = scores.totals(tx, name, since_ns) if since_ns else ever
    open_gains, history = unrealised_by_owner(tx, account, memory), valuations.since(tx, name, since_ns)
    start_ns = max(since_ns, scores.first_quarter_ns(tx, name) or tx.now_ns)
    is_short = tx.now_ns - start_ns <= _MOST_FINE_CURVE_NS
    curves = valuations.since(tx, name, since_ns, by_quarter=True) if is_short else history
    declined, forecasts = hindsight.declined(tx, name, since_ns), hindsight.forecasts(tx, name, since_ns)
    unsettled = _unsettled_declined(tx, name, memory, since_ns)
    has_income = any(totals.funding_usd for totals in in_period.values())
    dividends_usd = statements.dividends_usd(tx, account, since_ns) if has_income else {}
    idle = {agent.name for agent in all_agents(tx) if name in agent.accounts and not agent.revoked}

    found = []
    for owner in sorted({*ever, *idle}, key=lambda owner: (owner is None, ":" in (owner or ""), owner)):
        totals = in_period.get(owner, Totals())
        booked_before_usd = ever.get(owner, Totals()).booked_usd - totals.booked_usd
        opening_usd = _opening_net_usd(tx, account, owner, since_ns, booked_before_usd)
        unrealised = open_gains[owner] + (booked_before_usd - opening_usd)
        net = unrealised + totals.booked_usd
        swing = Swing.at(opening_usd).then(swing for _, swing in history[owner])
        points = [(at_ns, swing.last_usd - opening_usd) for at_ns, swing in curves[owner]]
        trips, its_declined = totals.wins + totals.losses, declined.get(owner, Declined())
        markets, brier, market_brier = forecasts.get(owner, (0, None, None))
        samples = {"win_rate": trips, "declined_pnl_usd": its_declined.filled_requests, "brier": markets}
        figures: dict[str, Any] = {
            **totals._asdict(),
            **_amount("unrealised", unrealised),
            **_amount("net", net),
            **_amount("worst_drawdown", _drawdown(swing, net + opening_usd)),
            **_declined_figures(totals, its_declined, unsettled[owner]),
            "rests_on_few": [figure for figure, count in samples.items() if 0 < count < FEW_TRADES],
        }
        found.append(
            Score(
                agent=owner,
                account=name,
                mode=account.mode,
                is_stale=name not in desk.accounts or desk.accounts[name].problem is not None,
                dividends_usd=dividends_usd.get(owner, ZERO),
                fees_usd=totals.fee_usd,
                win_rate=(Decimal(totals.wins) / trips).quantize(_RATE_STEP) if trips else None,
                forecasts=markets,
                brier=brier,
                market_brier=market_brier,
                curve=_curve(start_ns, points, tx.now_ns, net),
                **figures,
            )
        )
    return found


def _amount(name: str, amount: Bounds) -> dict[str, object]:
    return {f"{name}_usd": amount.exact, f"{name}_range": amount.view()}


def _opening_net_usd(
    tx: Tx, account: AccountRow, owner: str | None, since_ns: int, booked_before_usd: Decimal
) -> Decimal:
    """Its last valuation before the period, as the day's P&L uses. With nothing held, none is needed."""
    valued_usd = valuations.last_before(tx, account.name, owner, since_ns) if since_ns else None
    if valued_usd is None or valued_usd == booked_before_usd:
        return booked_before_usd
    return valued_usd if valuations.held_anything(tx, account, owner, since_ns) else booked_before_usd


def _drawdown(so_far: Swing, net_now: Bounds) -> Bounds:
    least, most = (max(so_far.drawdown_usd, so_far.high_usd - end) for end in (net_now.high, net_now.low))
    return Bounds(least, most)


def _curve(start_ns: int, points: list[tuple[int, Decimal]], now_ns: int, net: Bounds) -> list[Point]:
    """From zero to the present figure, unless that is only a range."""
    kept = points[:: -ceil(len(points) / _MOST_CURVE_POINTS) or 1][::-1]
    latest = [] if net.exact is None else [(max([now_ns, *(at_ns for at_ns, _ in kept)]), net.exact)]
    return [Point(at_ns=at_ns, value=usd) for at_ns, usd in [(min(start_ns, now_ns), ZERO), *kept, *latest]]


def _unsettled_declined(
    tx: Tx, account: str, memory: Books, since_ns: int
) -> dict[str | None, list[tuple[Bounds, int]]]:
    """By owner, the gain in each market and when its price was read."""
    followed = {row.instrument_id: row for row in hindsight.followed(tx, account)}
    found: dict[str | None, list[tuple[Bounds, int]]] = defaultdict(list)
    for owner, instrument_id, yes_units, cost_usd in hindsight.unsettled(tx, account, since_ns):
        pricing = latest_price(followed[instrument_id], tx.get(InstrumentRow, instrument_id).ref, memory)
        found[owner].append((pricing.bounds.worth_usd(yes_units) + -cost_usd, pricing.quoted_at_ns))
    return found


def _declined_figures(
    totals: Totals, declined: Declined, unsettled: list[tuple[Bounds, int]]
) -> dict[str, object]:
    unknown = totals.rejected + totals.expired - declined.requests
    pnl = sum((gain for gain, _ in unsettled), NOTHING + declined.settled_usd)
    return {
        **_amount("declined_pnl", UNBOUNDED if unknown and not declined.requests else pnl),
        "declined_filled": declined.filled_requests,
        "declined_unknown": unknown,
        "declined_marked_at_ns": min((at_ns for _, at_ns in unsettled if at_ns), default=None),
    }
