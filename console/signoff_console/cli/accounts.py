"""`signoff account`: the accounts that config.toml declares."""

import re
import sys
from decimal import Decimal
from typing import Annotated

import typer

from signoff_console.cli.alerts import show_alerts
from signoff_console.cli.arguments import AsJson, amount
from signoff_console.cli.connection import as_operator
from signoff_console.cli.keys import NO_PASSPHRASE, RUNNING, hand_to_server, say_sealed, why_not_to_seal
from signoff_console.cli.output import GOOD, WARNING, print_json, say, table, verbatim
from signoff_console.cli.prompts import ask
from signoff_shared.api.actions import ExplainCash
from signoff_shared.api.views import AccountView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.money import ZERO, plain, usd
from signoff_shared.orders import PaymentKind
from signoff_shared.text import counted

app = typer.Typer(help="The accounts that config.toml declares.", no_args_is_help=True)


class _AtTheKeyboard:
    def __init__(self) -> None:
        self.is_at_terminal = sys.stdin.isatty()

    def ask(self, question: str, usual: str, *, is_optional: bool) -> str:
        if not self.is_at_terminal:
            return sys.stdin.readline() if is_optional else ask(question)
        say(question, aside=True)
        return ask(f"  [{usual}] >" if usual else "  >")

    def ask_hidden(self, question: str) -> str:
        say(question, aside=True)
        if typed := ask("  >", secret=True):
            say(f"  ({counted(len(typed.strip()), 'character')})", aside=True)
        return typed

    def tell(self, problem: str) -> None:
        say(problem, WARNING, aside=True)


# Click would print a stray argument in its complaint, and it may be a key.
@app.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Else the venue's name.")] = None,
    venue: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave it out to choose from those installed.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of its table, never a secret. Asks nothing."),
    ] = None,
    asks_the_rest: Annotated[bool, typer.Option("--ask", help="With --set, ask for the rest.")] = False,
    no_seal: Annotated[
        bool,
        typer.Option("--no-seal", help="Read the key from its file, so the server can start unattended."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add an account to config.toml, by questions or by --set, and seal its key."""
    from signoff_server import entry

    if context.args:
        hint = "Give one name, and each setting as --set KEY=VALUE. Quote a value that has spaces."
        raise Refusal(Code.INVALID_ARGUMENT, "There are more arguments than this takes.", hint=hint)
    home = Home.find()
    asks = asks_the_rest or (not settings and (venue is None or sys.stdin.isatty()))
    person, unsealed_because = _AtTheKeyboard() if asks else None, why_not_to_seal(home)
    added = entry.add_account(
        home, name, venue, _pairs(settings or []), person, seals=not (no_seal or unsealed_because)
    )
    news = hand_to_server(added.name, added.sealed.seal_key if added.sealed else None)
    cap_usd = added.max_daily_loss_usd
    if as_json:
        shown = ("name", "venue", "mode", "can_trade", "protection", "table")
        print_json(
            {field: getattr(added, field) for field in shown}
            | {
                "sealed": bool(added.sealed),
                "max_daily_loss_usd": None if cap_usd is None else plain(cap_usd),
            }
        )
    else:
        say(f"Added to {home.config_file}:", GOOD)
        verbatim(f"\n{added.table}\n")
        if added.protection:
            say(f"Resting orders, if Signoff stops: {added.protection}")
        if not added.can_trade:
            say("It is read-only until you set `trading = true` there, and restart the server.")
        elif added.mode == "live":
            say("It is LIVE: approved orders spend real money.", WARNING)
        if cap_usd is not None:
            change = f"`signoff limits set --account {added.name} --max-daily-loss USD`"
            say(f"After a loss of {usd(cap_usd)} in a day, agents may only close. {change} changes that.")
        say(news)
    if added.sealed:
        say_sealed(added.sealed, aside=as_json)
    elif added.has_key and not no_seal:
        say(
            f"Its key is NOT sealed, since {unsealed_because}. Any program that runs as this user can "
            f"read it. `signoff account seal {added.name}` seals it.",
            WARNING,
            aside=as_json,
        )
    if not as_json:
        say()
        say("Next:")
        if not news.startswith(RUNNING):
            verbatim("  signoff    # if the server is not running. Then, in another terminal:")
        verbatim(f"  signoff doctor{' --unlock' * bool(added.sealed)}")
        verbatim(f"  signoff agent add NAME --account {added.name} --toolset plain")


@app.command()
def seal(name: Annotated[str, typer.Argument(metavar="NAME", help="The account's name.")]) -> None:
    """Seal an account's key, or a new one: from where config.toml says, or pasted if the last one was."""
    from signoff_server import entry

    home = Home.find()
    if why_not_to_seal(home) == NO_PASSPHRASE:
        cause = f"Nothing was sealed, since {NO_PASSPHRASE}."
        raise Refusal(Code.BAD_SETUP, cause, hint="Choose one with `signoff operator passphrase`.")
    say_sealed(entry.seal_account(home, name, _AtTheKeyboard() if sys.stdin.isatty() else None))
    say("A server that runs keeps the key that it has, until it is restarted.")


def _pairs(typed: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for each in typed:
        match = re.fullmatch(r"\s*([A-Za-z][A-Za-z_-]{0,39})\s*=(.*)", each, re.S)
        if not match:
            hint = "Write it like --set environment=demo."
            raise Refusal(Code.INVALID_ARGUMENT, "One --set is not KEY=VALUE.", hint=hint)
        if (key := match[1].lower().replace("-", "_")) in pairs:
            raise Refusal(Code.INVALID_ARGUMENT, f"{key} is set twice.", hint="Give it once.")
        pairs[key] = match[2]
    return pairs


@app.command("explain")
def explain_cash(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The account.")],
    kind: Annotated[PaymentKind, typer.Argument(case_sensitive=False, help="What the difference was.")],
    amount_usd: Annotated[
        Decimal | None,
        typer.Option("--amount", parser=amount, metavar="USD", help="If only a part of it was."),
    ] = None,
    note: Annotated[str, typer.Option("--note", "--reason", metavar="TEXT", help="How you know.")] = "",
) -> None:
    """Say what an account's unexplained cash was. It changes the books, and moves no money."""
    with as_operator() as connection:
        if amount_usd is None:
            gaps_usd = {
                account.name: account.unexplained_cash_usd for account in connection.overview().accounts
            }
            amount_usd = abs(gaps_usd.get(name, ZERO))
        say(connection.act(ExplainCash(account=name, kind=kind, amount_usd=amount_usd, reason=note)).message)


@app.command("list")
def list_accounts(as_json: AsJson = False) -> None:
    """List the accounts, with their balances."""
    with as_operator() as connection:
        overview = connection.overview()
    if as_json:
        print_json({"accounts": overview.accounts})
    else:
        show_accounts(overview.accounts)
        show_alerts(overview)


def _state(account: AccountView) -> str:
    state = account.state.replace("_", "-") if account.can_trade else "read-only"
    if account.locked:
        return "LOCKED" if state == "trading" else f"LOCKED, {state}"
    return state


def show_accounts(accounts: list[AccountView]) -> None:
    table(
        ["account", "venue", "mode", "state", ">cash", ">equity", ">P&L today"],
        (
            [
                account.name,
                account.venue + (" (simulated)" if account.simulated else ""),
                account.mode.upper(),
                _state(account),
                usd(account.cash_usd),
                account.equity_range.text(),
                account.day_pnl_range.text(signed=True),
            ]
            for account in accounts
        ),
    )
    for account in accounts:
        for note in account.unread:
            say(f"{account.name}: {note}", WARNING, lead="! ")
