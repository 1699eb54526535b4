"""`signoff scoreboard`: which agents make money, and whether saying no paid."""

from itertools import groupby
from typing import Annotated

import typer

from signoff_console import periods, score_wording
from signoff_console.cli.arguments import AsJson, typed_days
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import QUIET, STRONG, WARNING, facts, heading, print_json, say, table
from signoff_console.score_wording import OUTSIDE, income, kinds_of_income, total
from signoff_shared.api.scores import Score
from signoff_shared.clock import local, zone_name
from signoff_shared.money import ZERO, usd
from signoff_shared.text import trader_name


def scoreboard(
    since: Annotated[
        str | None,
        typer.Option(metavar="DAY", help=f"The first day, in your time zone: {periods.DAY_FORMS}."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each agent's P&L, win rate and drawdown, and what its declined requests would have made."""
    with as_operator() as connection:
        first = None
        if since is not None:
            today = local(connection.wait(connection.api.session()).now_ns).date()
            if (first := typed_days(since, today, "--since")[0]) > today:
                raise typer.BadParameter(f"{first} is still to come. Today is {today}.", param_hint="--since")
        board = connection.wait(connection.api.scoreboard(periods.start_ns(first)))
    zone = zone_name(periods.start_ns(first) or board.now_ns)
    if as_json:
        print_json({"since": first, "zone": zone, **board.model_dump(mode="json")})
        return
    say(f"Since {first}, 00:00 {zone}" if first else "Since the books began", STRONG)
    if not board.agents:
        say("No agents or trades yet.")
        return
    for (account, mode), its in groupby(board.agents, key=lambda score: (score.account, score.mode)):
        heading(f"{account} ({score_wording.money_word(mode)})")
        _show_account(list(its), board.now_ns)
    say()
    say("Net is all gains and income, less fees. Drawdown is its worst fall.", QUIET)


def _show_account(scores: list[Score], now_ns: int) -> None:
    if scores[0].is_stale:
        say("Its venue cannot be read, so these are the last figures that were known.", WARNING)
    incomes = kinds_of_income(scores)

    def amounts(some: list[Score]) -> list[str]:
        return [
            usd(sum((score.realised_usd for score in some), ZERO), signed=True),
            total([score.unrealised_range for score in some]).text(signed=True),
            *(usd(sum((income(score)[name] for score in some), ZERO), signed=True) for name in incomes),
            usd(sum((score.fees_usd for score in some), ZERO)),
            total([score.net_range for score in some]).text(signed=True),
        ]

    rows = [
        [
            trader_name(score.agent or OUTSIDE),
            *amounts([score]),
            score_wording.won(score),
            score.worst_drawdown_range.text(),
        ]
        for score in scores
    ]
    table(
        [
            "agent",
            ">realised",
            ">unrealised",
            *(f">{name}" for name in incomes),
            ">fees",
            ">net",
            ">won",
            ">drawdown",
        ],
        rows + [["(total)", *amounts(scores), "", ""]] * (len(scores) > 1),
    )
    for score in scores:
        if findings := score_wording.findings(score, now_ns):
            heading(trader_name(score.agent or OUTSIDE))
            facts(findings)
