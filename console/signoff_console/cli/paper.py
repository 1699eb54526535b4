"""`signoff paper`: rehearse on the simulated venue."""

from decimal import Decimal
from typing import Annotated, Literal, get_args

import typer

from signoff_console.cli.arguments import AccountName, AsJson, price
from signoff_console.cli.connection import OperatorConnection, act, as_operator
from signoff_console.cli.markets import Words, instrument_id, list_markets
from signoff_console.cli.output import EXIT_REFUSED, say
from signoff_console.cli.prompts import agrees
from signoff_shared.api.actions import MovePrice, PaperFault, ResetPaper, ResolveEvent, SetFault
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

app = typer.Typer(help="Rehearse on a paper account, where all is simulated.", no_args_is_help=True)

Market = Annotated[str, typer.Argument(metavar="MARKET", help="Its id or its symbol.")]


def _fault(typed: str) -> str:
    if (name := typed.strip().lower().replace("-", "_")) not in get_args(PaperFault):
        raise typer.BadParameter(f"{typed!r} is not drop-replies, down or none.")
    return name


def _paper_account(connection: OperatorConnection, named: str | None) -> str:
    names = [account.name for account in connection.overview().accounts if account.mode == "paper"]
    if named in names or (named is None and len(names) == 1):
        return named or names[0]
    cause = f"There is no paper account {named}." if named else f"There are {len(names)} paper accounts."
    hint = f"Name one with --account: {', '.join(names)}." if names else "Declare one in config.toml."
    raise Refusal(Code.INVALID_ARGUMENT, cause, hint=hint)


@app.command()
def markets(words: Words = None, account: AccountName = None, as_json: AsJson = False) -> None:
    """List the markets, with their ids and prices."""
    with as_operator() as connection:
        list_markets(connection, _paper_account(connection, account), words, as_json=as_json)


@app.command(context_settings={"ignore_unknown_options": True})  # else -4.25 would be read as an option
def move(
    market: Market,
    to: Annotated[Decimal, typer.Argument(parser=price, metavar="PRICE", help="In dollars: 0.62, or -4.25.")],
    account: AccountName = None,
) -> None:
    """Move a market's price. On an event it is the price of YES."""
    with as_operator() as connection:
        account = _paper_account(connection, account)
        action = MovePrice(
            account=account, instrument_id=instrument_id(connection, account, market), price=to
        )
        say(connection.act(action).message)


@app.command()
def resolve(
    market: Market,
    outcome: Annotated[Literal["yes", "no"], typer.Argument(case_sensitive=False, help="Which side wins.")],
    account: AccountName = None,
) -> None:
    """Resolve an event now, and pay it out."""
    with as_operator() as connection:
        account = _paper_account(connection, account)
        event_id = instrument_id(connection, account, market)
        say(connection.act(ResolveEvent(account=account, instrument_id=event_id, outcome=outcome)).message)


@app.command()
def fault(
    kind: Annotated[str, typer.Argument(parser=_fault, metavar="FAULT", help="drop-replies, down or none.")],
    account: AccountName = None,
) -> None:
    """Make the venue lose its replies or go down. It lasts until the fault is set to none."""
    say(act(SetFault.model_validate({"account": account, "fault": kind})).message)


@app.command()
def reset(
    account: AccountName = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Go back to the starting cash. Positions and orders go, and the journal is kept."""
    with as_operator() as connection:
        account = _paper_account(connection, account)
        if not yes and not agrees(f"Drop the positions and orders of {account}?"):
            say("Nothing was reset.", aside=True)
            raise typer.Exit(EXIT_REFUSED)
        say(connection.act(ResetPaper(account=account)).message)
