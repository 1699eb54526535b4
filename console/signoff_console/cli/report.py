"""`signoff report`: what each agent's trading came to over a period."""

import re
from datetime import date, timedelta
from typing import Annotated, Literal

import typer

from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import QUIET, STRONG, print_csv, print_json, say, table
from signoff_shared.api.views import ReportRow
from signoff_shared.clock import DAY_NS, utc
from signoff_shared.money import usd

_EPOCH = date(1970, 1, 1)
_OUTSIDE = "(outside)"  # no agent's name has brackets
_FIGURES = [field for field in ReportRow.model_fields if field not in ("account", "agent")]
_DAY_HELP = "A UTC day: 2026-03-31, today, yesterday, or 7d for seven days ago."


def report(
    since: Annotated[str | None, typer.Option(metavar="DAY", help=f"The first day. {_DAY_HELP}")] = None,
    until: Annotated[str, typer.Option(metavar="DAY", help="The last day, which is included.")] = "today",
    form: Annotated[
        Literal["table", "csv", "json"],
        typer.Option("--format", case_sensitive=False, help="How to print it."),
    ] = "table",
    as_json: AsJson = False,
) -> None:
    """Show fills, fees, funding, settlements and realised P&L by agent."""
    with as_operator() as connection:
        overview = connection.overview()
        today = utc(overview.now_ns).date()
        first, last = None if since is None else _day(since, today, "--since"), _day(until, today, "--until")
        if first and first > last:
            raise typer.BadParameter(f"the period would start on {first} and end before that, on {last}.")
        start, end = (max(min(day, today + timedelta(1)), _EPOCH) - _EPOCH for day in (first or _EPOCH, last))
        rows = connection.wait(connection.api.report(start.days * DAY_NS, (end.days + 1) * DAY_NS))
    modes = {account.name: account.mode for account in overview.accounts}
    if as_json or form == "json":
        listed = [row.model_dump(mode="json") | {"mode": modes.get(row.account)} for row in rows]
        print_json({"since": first, "until": last, "rows": listed})
    elif form == "csv":
        print_csv(
            ["account", "mode", "agent", *_FIGURES],
            (
                [
                    row.account,
                    modes.get(row.account),
                    row.agent or _OUTSIDE,
                    *(getattr(row, f) for f in _FIGURES),
                ]
                for row in rows
            ),
        )
    else:
        say(f"From {first or 'the start'} to {last}, UTC", STRONG)
        if not rows:
            say("No fills or settlements.")
        for account in dict.fromkeys(row.account for row in rows):
            say()
            say(f"{account} ({modes.get(account, 'gone').upper()})", STRONG)
            _show_account([row for row in rows if row.account == account])
        if rows:
            say()
            say("Realised is before fees and includes what settled. Net is after fees and funding.", QUIET)


def _show_account(rows: list[ReportRow]) -> None:
    """Totals are for one account only, since paper and live dollars do not add up."""
    if len(rows) > 1:
        sums = {figure: sum(getattr(row, figure) for row in rows) for figure in _FIGURES}
        rows = [*rows, rows[0].model_copy(update=sums | {"agent": "(total)"})]
    has_funding = any(row.funding_usd for row in rows)
    table(
        [
            "agent",
            ">fills",
            ">volume",
            ">fees",
            ">settlements",
            ">settled",
            ">realised",
            *[">funding"] * has_funding,
            ">net",
        ],
        (
            [
                row.agent or _OUTSIDE,
                f"{row.fills:,}",
                usd(row.volume_usd),
                usd(row.fees_usd),
                f"{row.settlements:,}",
                *(usd(each, signed=True) for each in (row.settled_usd, row.realised_usd)),
                *[usd(row.funding_usd, signed=True)] * has_funding,
                usd(row.net_usd, signed=True),
            ]
            for row in rows
        ),
    )


def _day(typed: str, today: date, flag: str) -> date:
    word = typed.strip().lower()
    if word in ("today", "yesterday"):
        return today - timedelta(word == "yesterday")
    if ago := re.fullmatch(r"(\d{1,4}) ?d(?:ays?)?", word):
        return today - timedelta(int(ago[1]))
    if parts := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", word):  # 03/04/2026 could be either month
        try:
            return date(*map(int, parts.groups()))
        except ValueError as error:
            raise typer.BadParameter(f"{typed!r} is not a day: {error}.", param_hint=flag) from None
    raise typer.BadParameter(f"{typed!r} does not name one day. {_DAY_HELP}", param_hint=flag)
