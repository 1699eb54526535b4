"""`signoff limits` and `signoff alerts`: what binds every agent, and how an operator hears of it."""

from decimal import Decimal
from typing import Annotated, Any

import typer

from signoff_console.cli.agents import policy_facts
from signoff_console.cli.arguments import (
    AsJson,
    Reason,
    amount_or_none,
    contracts_or_none,
    given,
    percent_or_none,
)
from signoff_console.cli.connection import act, as_operator
from signoff_console.cli.output import facts, heading, print_json, say
from signoff_shared.api.actions import SetLimits, TryAlerts
from signoff_shared.api.views import AccountView, Overview, Usage
from signoff_shared.clock import caps_day_end
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import quantity, usd
from signoff_shared.parsing import NO_LIMIT
from signoff_shared.text import did_you_mean

app = typer.Typer(help="Limits that all agents share.", no_args_is_help=True)
alerts_app = typer.Typer(help="Notices for when no console is open.", no_args_is_help=True)

OneAccount = Annotated[str | None, typer.Option("--account", metavar="NAME", help="This account's limits.")]


def _dollars(text: str) -> Any:
    return typer.Option(parser=amount_or_none, metavar="USD", help=text)


@app.command()
def show(account: OneAccount = None, as_json: AsJson = False) -> None:
    """Show the limits of the desk, of each account and of each agent."""
    with as_operator() as connection:
        overview = connection.overview()
    accounts = overview.accounts if account is None else [_account_named(overview, account)]
    agents = [
        agent
        for agent in overview.agents
        if not agent.revoked and account in (None, agent.account, *agent.more_accounts)
    ]
    if as_json:
        print_json(
            {
                "desk": overview.limits,
                "accounts": {each.name: each.limits for each in accounts},
                "agents": {agent.name: agent.policy for agent in agents},
            }
        )
        return
    say(f"The daily caps count a UTC day, which ends at {caps_day_end(overview.now_ns)}.")
    heading("All accounts")
    facts(_desk_facts(overview))
    for each in accounts:
        heading(f"Account {each.name} ({each.mode.upper()})")
        facts(_account_facts(each))
    for agent in agents:
        heading(f"Agent {agent.name}")
        facts(policy_facts(agent) | {"max-daily": _daily(agent.policy.max_daily_usd, agent.daily)})


@app.command("set")
def set_limits(
    account: OneAccount = None,
    max_daily: Annotated[str | None, _dollars("An account's notional in a UTC day.")] = None,
    max_position: Annotated[
        str | None,
        typer.Option(
            parser=contracts_or_none,
            metavar="N",
            help="An account's contracts, shares or coins in one market.",
        ),
    ] = None,
    max_position_usd: Annotated[str | None, _dollars("The same, in dollars.")] = None,
    max_event_usd: Annotated[
        str | None, _dollars("An account's exposure to one event, across its markets.")
    ] = None,
    collar: Annotated[
        str | None,
        typer.Option(
            parser=percent_or_none, metavar="PERCENT", help="How far through the mark a price may be."
        ),
    ] = None,
    max_daily_loss: Annotated[
        str | None, _dollars("The day's loss that makes an account reduce-only.")
    ] = None,
    max_live_daily: Annotated[str | None, _dollars("All live accounts' notional in a UTC day.")] = None,
    two_operators_above: Annotated[str | None, _dollars("A larger order needs two operators.")] = None,
    reason: Reason = "",
) -> None:
    """Set limits, or remove one with the value none. Only loosening needs the passphrase."""
    of_desk = given(max_live_daily_usd=max_live_daily, two_operators_above_usd=two_operators_above)
    of_account = given(
        max_daily_usd=max_daily,
        max_position_contracts=max_position,
        max_position_usd=max_position_usd,
        max_event_usd=max_event_usd,
        collar_pct=collar,
        max_daily_loss_usd=max_daily_loss,
    )
    if of_desk and (account or of_account):
        raise typer.BadParameter(
            "--max-live-daily and --two-operators-above cover all accounts. Set them separately."
        )
    if not of_desk and not of_account:
        raise typer.BadParameter("name a limit, such as --account paper --max-daily 500.")
    with as_operator() as connection:
        if of_account and account is None:
            account = _only_account(connection.overview())
        say(connection.act(SetLimits(account=account, changes=of_desk or of_account, reason=reason)).message)
        overview = connection.overview()
    facts(_desk_facts(overview) if account is None else _account_facts(_account_named(overview, account)))


@alerts_app.command()
def test() -> None:
    """Send a test message to each phone that has alerts on, and each address in config.toml."""
    say(act(TryAlerts()).message)


def _only_account(overview: Overview) -> str:
    names = [account.name for account in overview.accounts]
    if len(names) > 1:
        hint = f"Name one with --account: {', '.join(names)}."
        raise Refusal(Code.INVALID_ARGUMENT, "That limit belongs to one account.", hint=hint)
    return names[0]


def _account_named(overview: Overview, name: str) -> AccountView:
    accounts = {account.name: account for account in overview.accounts}
    if name not in accounts:
        cause = f"There is no account {name}.{did_you_mean(name, accounts)}"
        raise Refusal(Code.NOT_FOUND, cause, hint="`signoff account list` lists them.")
    return accounts[name]


def _desk_facts(overview: Overview) -> dict[str, str]:
    return {
        "max-live-daily": _daily(overview.limits.max_live_daily_usd, overview.live_daily),
        "two-operators-above": _cap(overview.limits.two_operators_above_usd),
    }


def _account_facts(account: AccountView) -> dict[str, str]:
    limits = account.limits
    return {
        "max-daily": _daily(limits.max_daily_usd, account.daily),
        "max-position": account.position_cap or NO_LIMIT,
        "max-position-usd": _cap(limits.max_position_usd),
        "max-event-usd": event_cap(account) or NO_LIMIT,
        "collar": NO_LIMIT if limits.collar_pct is None else f"{quantity(limits.collar_pct)}%",
        "max-daily-loss": _cap(limits.max_daily_loss_usd),
    }


def event_cap(account: AccountView) -> str | None:
    cap_usd = account.limits.max_event_usd
    return (
        None if cap_usd is None else f"{usd(cap_usd)} ({usd(account.largest_event_usd)} in its largest event)"
    )


def _cap(cap_usd: Decimal | None) -> str:
    return NO_LIMIT if cap_usd is None else usd(cap_usd)


def _daily(cap_usd: Decimal | None, usage: Usage) -> str:
    return f"{_cap(cap_usd)} ({usd(usage.used_usd)} used, {usd(usage.reserved_usd)} reserved)"
