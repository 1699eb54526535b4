"""`signoff report`: a statement of a period, by agent, by market or by trade."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import Annotated, Any, Literal

import typer

from signoff_console import periods
from signoff_console.cli.arguments import AsJson, typed_days
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import QUIET, STRONG, heading, print_csv, print_json, say, table
from signoff_console.score_wording import OUTSIDE, income, kinds_of_income, money_word
from signoff_shared.api.scores import MarketRow, TradeRow
from signoff_shared.api.views import ReportRow
from signoff_shared.clock import local, zone_name
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO, quantity, usd, usd_price
from signoff_shared.orders import Mode
from signoff_shared.text import clip, did_you_mean, trader_name

_FIGURES = [field for field in ReportRow.model_fields if field not in ("account", "mode", "agent")]
# With no title, a file is plain ASCII as a rule, which every spreadsheet reads alike.
_COLUMNS = {
    "agent": ["account", "mode", "agent", *_FIGURES],
    "market": ["account", "mode", "agent", "market", *_FIGURES],
    "trade": ["time", "zone", *(field for field in TradeRow.model_fields if field != "at_ns")],
}
_NO_MARKET = "(no market)"


def report(
    by: Annotated[
        Literal["agent", "market", "trade"], typer.Option(case_sensitive=False, help="What each row is.")
    ] = "agent",
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this agent, operator:NAME, or outside.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DAY", help=f"The first day, in your time zone: {periods.DAY_FORMS}."),
    ] = None,
    until: Annotated[
        str, typer.Option(metavar="DAY", help="The last day, month or year, which is included.")
    ] = "today",
    form: Annotated[
        Literal["table", "csv", "json"],
        typer.Option("--format", case_sensitive=False, help="How to print it."),
    ] = "table",
    as_json: AsJson = False,
) -> None:
    """Show fills, fees, funding, settlements and realised P&L by agent, market or trade."""
    with as_operator() as connection:
        overview, api = connection.overview(), connection.api
        first, last = _period(since, until, local(overview.now_ns).date())
        read: Any = {"agent": api.report, "market": api.report_by_market, "trade": api.report_by_trade}[by]
        rows = connection.wait(read(periods.start_ns(first), periods.end_ns(last)))
        if agent is not None:
            operators = [f"operator:{each.name}" for each in connection.wait(api.operators())]
            owner = _owner(agent, [*(each.name for each in overview.agents), *operators])
            rows = [row for row in rows if row.agent == owner]
    ends_ns = (periods.start_ns(first), min(periods.end_ns(last) - 1, overview.now_ns))
    zone = "/".join(dict.fromkeys(zone_name(at_ns) for at_ns in ends_ns if at_ns > 0))
    if as_json or form == "json":
        listed = [_with_time(row) | row.model_dump(mode="json") for row in rows]
        print_json({"since": first, "until": last, "zone": zone, "rows": listed})
    elif form == "csv":
        cells = (_with_time(row) | vars(row) | {"agent": row.agent or OUTSIDE} for row in rows)
        print_csv(_COLUMNS[by], ([row[name] for name in _COLUMNS[by]] for row in cells))
    else:
        say(f"From {first or 'the start'} to {last}, {zone}", STRONG)
        _show(rows)


def _period(since: str | None, until: str, today: date) -> tuple[date | None, date]:
    first = None if since is None else typed_days(since, today, "--since")[0]
    last = typed_days(until, today, "--until")[1]
    if first and first > last:
        raise typer.BadParameter(f"the period would start on {first} and end before that, on {last}.")
    return first, last


def _owner(typed: str, owners: list[str]) -> str | None:
    """A misspelt name must not read as a statement with no trades."""
    name = typed.strip().lower()
    for owner in (name, f"operator:{name}"):
        if found := next((each for each in owners if each.lower() == owner), None):
            return found
    if name in ("outside", OUTSIDE):
        return None
    cause = f"There is no agent named {clip(typed, 40)}.{did_you_mean(name, [*owners, 'outside'])}"
    raise Refusal(Code.NOT_FOUND, cause, hint="`signoff agent list` shows the agents.")


def _with_time(row: ReportRow | TradeRow) -> dict[str, str]:
    """A spreadsheet takes it for a time only if the zone has a cell of its own."""
    if not isinstance(row, TradeRow):
        return {}
    return {"time": f"{local(row.at_ns):%Y-%m-%d %H:%M:%S}", "zone": zone_name(row.at_ns)}


def _show(rows: list[Any]) -> None:
    """Totals are for one account in one mode, since paper and live dollars do not add up."""
    if not rows:
        say("No fills or settlements.")
        return

    def books(row: ReportRow | TradeRow) -> tuple[str, Mode]:
        return row.account, row.mode

    for (account, mode), its in groupby(sorted(rows, key=books), key=books):
        heading(f"{account} ({money_word(mode)})")
        (_show_trades if isinstance(rows[0], TradeRow) else _show_sums)(list(its))
    say()
    say("Realised is before fees and includes what settled. Net is after fees and other payments.", QUIET)
    say("Open positions are left out: `signoff scoreboard` counts them.", QUIET)


def _show_sums(rows: Sequence[ReportRow]) -> None:
    if len(rows) > 1:
        sums = {figure: sum(getattr(row, figure) for row in rows) for figure in _FIGURES}
        rows = [*rows, rows[0].model_copy(update=sums | {"agent": "(total)", "market": " "})]

    def cells(row: ReportRow) -> dict[str, str]:
        market = {"market": row.market or _NO_MARKET} if isinstance(row, MarketRow) else {}
        settled = {">settlements": f"{row.settlements:,}", ">settled": usd(row.settled_usd, signed=True)}
        return {
            "agent": trader_name(row.agent or OUTSIDE),
            **market,
            ">fills": f"{row.fills:,}",
            ">volume": usd(row.volume_usd),
            ">fees": usd(row.fees_usd),
            **(settled if has_settled and not market else {}),
            ">realised": usd(row.realised_usd, signed=True),
            **{f">{name}": usd(income(row)[name], signed=True) for name in incomes},
            ">net": usd(row.net_usd, signed=True),
        }

    incomes, has_settled = kinds_of_income(rows), any(row.settlements for row in rows)
    table(list(cells(rows[0])), (list(cells(row).values()) for row in rows))


def _show_trades(rows: Sequence[TradeRow]) -> None:
    lines = [
        [
            f"{local(row.at_ns):%Y-%m-%d %H:%M}",
            trader_name(row.agent or OUTSIDE),
            row.market or _NO_MARKET,
            _what(row),
            usd(row.net_usd, signed=True),
        ]
        for row in rows
    ]
    total = ["(total)", "", "", "", usd(sum((row.net_usd for row in rows), ZERO), signed=True)]
    table(["time", "agent", "market", "what", ">net"], lines + [total] * (len(rows) > 1))


def _what(row: TradeRow) -> str:
    if row.action is None:
        return row.kind
    verb = {"trade": row.action, "settlement": "settle"}.get(row.kind, f"{row.kind}: {row.action}")
    side = f" {row.side.upper()}" if row.side else ""
    return f"{verb} {quantity(row.count)}{side} at {usd_price(row.price)}"
