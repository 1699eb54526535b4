"""`signoff agent`: the credentials that agents trade with."""

import re
import sys
from collections.abc import Sequence
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

from signoff_console.allowing import allowlist_of, preview, typed_entries, typed_patterns
from signoff_console.cli.arguments import AsJson, Reason, amount, amount_or_none, given, whole_number
from signoff_console.cli.clients import ClientName, setup_for
from signoff_console.cli.connection import OperatorConnection, act, as_operator
from signoff_console.cli.output import STRONG, WARNING, facts, print_json, say, table, verbatim
from signoff_console.cli.stopping import show_stopped
from signoff_shared.api.actions import AddAgent, Outcome, RevokeAgent, RotateAgent, SetAgent
from signoff_shared.api.views import AccountView, AgentView, DeadmanView
from signoff_shared.clock import minutes_seconds, span
from signoff_shared.money import usd
from signoff_shared.parsing import NO_LIMIT
from signoff_shared.policy import AgentPolicy, Toolset
from signoff_shared.wording import approval_word

app = typer.Typer(help="Add agents, and set what each may do.", no_args_is_help=True)

_DEFAULT = AgentPolicy()


def _approval(typed: str) -> str:
    if (mode := typed.strip().lower().replace("-", "_")) not in ("require_human", "auto"):
        raise typer.BadParameter(f"{typed!r} is neither require_human nor auto.")
    return mode


AgentName = Annotated[str, typer.Argument(metavar="NAME", help="The agent's name.")]
Accounts = Annotated[
    list[str] | None,
    typer.Option(
        "--account",
        metavar="NAME",
        help="May be left out while there is only one. The parlayx toolset takes one for each exchange: A,B.",
    ),
]
Http = Annotated[
    bool, typer.Option("--http", help="Connect directly, in place of through `signoff mcp`, which is safer.")
]
Client = Annotated[
    ClientName,
    typer.Option(
        case_sensitive=False,
        metavar="NAME",
        help=f"Whose configuration to print: {', '.join(get_args(ClientName))}.",
    ),
]


def _option(flag: str, parser: Any, metavar: str, text: str, default: object = None) -> Any:
    text += "" if default is None else f" A new agent has {default}."
    return Annotated[str | None, typer.Option(flag, parser=parser, metavar=metavar, help=text)]


def _switch(flag: str, text: str) -> Any:
    return Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=text, show_default=False)]


# The option for each field of `AgentPolicy`.
_POLICY_OPTIONS = {
    "approval": _option(
        "--approval",
        _approval,
        "MODE",
        "require_human, or auto: send what is within limits.",
        _DEFAULT.approval,
    ),
    "max_order_usd": _option("--max-order", amount, "USD", "Cap on one order.", usd(_DEFAULT.max_order_usd)),
    "max_daily_usd": _option("--max-daily", amount, "USD", "Cap on a UTC day.", usd(_DEFAULT.max_daily_usd)),
    "max_daily_loss_usd": _option(
        "--max-daily-loss", amount_or_none, "USD", "The day's loss that makes this agent reduce-only."
    ),
    "max_exposure_usd": _option(
        "--max-exposure", amount_or_none, "USD", "Cap on what it holds, with its open and waiting orders."
    ),
    "max_open_orders": _option("--max-open", whole_number, "N", "Open orders.", _DEFAULT.max_open_orders),
    "max_waiting": _option("--max-waiting", whole_number, "N", "Waiting requests.", _DEFAULT.max_waiting),
    "max_writes_per_minute": _option(
        "--max-writes", whole_number, "N", "Writes a minute.", _DEFAULT.max_writes_per_minute
    ),
    "allow": Annotated[
        list[str] | None,
        typer.Option(
            metavar="MARKETS", help="Only these: ids, symbols, or patterns such as 'KXFED*'; or all."
        ),
    ],
    "auto_under_usd": _option(
        "--auto-under", amount_or_none, "USD", "Pass orders under this size unasked, if they have no warning."
    ),
    "auto_daily_usd": _option("--auto-daily", amount_or_none, "USD", "The daily budget of --auto-under."),
    "auto_exits": _switch("auto-exits", "Pass orders that only reduce its own position."),
    "read_only": _switch("read-only", "It may read, and not trade."),
    "account_wide": _switch("account-wide", "Its cancels reach every order on the account."),
    "require_deadman": _switch("require-deadman", "It may place only with its dead-man armed."),
}


def _with_policy_options(command: Any) -> Any:
    """Typer reads a command's options from its signature, so these take the place of its `**policy`."""
    *own, _ = signature(command).parameters.values()
    options = (
        Parameter(field, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for field, option in _POLICY_OPTIONS.items()
    )
    command.__signature__ = Signature([*own, *options])
    return command


def _listed(typed: list[str] | None) -> list[str]:
    """With commas, with spaces or by repeating the option."""
    return re.findall(r"[^,\s]+", " ".join(typed or []))


def _account_names(typed: list[str] | None) -> list[str]:
    if typed and not _listed(typed):
        raise typer.BadParameter("name an account.", param_hint="--account")
    return list(dict.fromkeys(_listed(typed)))


def _policy_changes(
    policy: dict[str, Any],
    connection: OperatorConnection,
    accounts: list[str],
    before: AgentPolicy = _DEFAULT,
) -> dict[str, Any]:
    """It says what each pattern matches, before any passphrase is asked for."""
    lists, api = policy.pop("allow"), connection.api
    changes = given(**policy)
    if not lists:
        return changes
    accounts = accounts or [connection.wait(api.overview(most=0)).accounts[0].name]
    try:
        entries = typed_entries(" ".join(lists))
        changes["allow"] = entries and connection.wait(allowlist_of(api, accounts, entries, before.allow))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--allow") from None
    for pattern in typed_patterns(entries):
        found = connection.wait(preview(api, accounts, pattern))
        say(found.text, WARNING if found.is_doubtful else "", aside=True)
    return changes


@app.command()
@_with_policy_options
def add(
    name: AgentName,
    account: Accounts = None,
    toolset: Annotated[
        Toolset | None,
        typer.Option(
            case_sensitive=False,
            show_default="sphinx",
            help="The tools that it sees, for good. For a new agent, choose plain.",
        ),
    ] = None,
    client: Client = "stdio",
    http: Http = False,
    reason: Reason = "",
    as_json: AsJson = False,
    **policy: Any,
) -> None:
    """Add an agent, and print its client's configuration."""
    accounts = _account_names(account)
    with as_operator() as connection:
        if toolset is None:
            _suggest_plain(connection.overview().accounts, accounts)
        outcome = connection.act(
            AddAgent(
                name=name,
                account=next(iter(accounts), None),
                more_accounts=accounts[1:],
                toolset=toolset or "sphinx",
                policy=AgentPolicy.model_validate(_policy_changes(policy, connection, accounts)),
                reason=reason,
            )
        )
        _hand_over(outcome, client, http, connection.api.url, as_json)


def _suggest_plain(accounts: list[AccountView], named: list[str]) -> None:
    """Before the passphrase is asked for, since an agent's toolset cannot be changed."""
    for account in accounts:
        if account.trades_only_spot and (account.name in named or len(accounts) == 1):
            advice = (
                f"Account {account.name} trades stocks or coins, and the default toolset, sphinx, is made "
                "for events and perpetuals. `--toolset plain` fits it better."
            )
            say(advice, WARNING, aside=True)


@app.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the agents, with what each has used today."""
    with as_operator() as connection:
        overview = connection.overview()
    if as_json:
        print_json({"agents": overview.agents})
    else:
        show_agents(overview.agents, overview.now_ns, overview.accounts)


@app.command("set")
@_with_policy_options
def set_policy(
    name: AgentName,
    account: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Move it there. Its requests and orders on the old one are stopped."
        ),
    ] = None,
    toolset: Annotated[str | None, typer.Option(hidden=True)] = None,
    reason: Reason = "",
    **policy: Any,
) -> None:
    """Change what an agent may do, or its account. Tightening needs no passphrase."""
    if toolset is not None:
        raise typer.BadParameter(
            f"an agent keeps its toolset. Run `signoff agent add NAME --toolset {toolset}` with a new name, "
            f"and then `signoff agent revoke {name}`. Its positions stay, and you can close them."
        )
    moved_to = _account_names(account)
    with as_operator() as connection:
        agent = next((agent for agent in connection.overview().agents if agent.name == name), None)
        accounts = moved_to or ([agent.account, *agent.more_accounts] if agent else [])
        changes = _policy_changes(policy, connection, accounts, agent.policy if agent else _DEFAULT)
        if policy["auto_under_usd"] == NO_LIMIT:
            changes.setdefault("auto_daily_usd", None)
        if not changes and not moved_to:
            raise typer.BadParameter("name something to change, such as --max-order 50.")
        outcome = connection.act(SetAgent(name=name, changes=changes, accounts=moved_to, reason=reason))
    if outcome.agent:
        facts(policy_facts(outcome.agent))
    show_stopped(outcome)


@app.command()
def rotate(
    name: AgentName,
    client: Client = "stdio",
    http: Http = False,
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """Replace an agent's token, and print its new configuration."""
    with as_operator() as connection:
        outcome = connection.act(RotateAgent(name=name, reason=reason))
        _hand_over(outcome, client, http, connection.api.url, as_json)


@app.command()
def revoke(name: AgentName, reason: Reason = "") -> None:
    """End an agent for good. Its requests are voided, and its orders cancelled."""
    show_stopped(act(RevokeAgent(name=name, reason=reason)))


def _hand_over(outcome: Outcome, client: ClientName, http: bool, url: str, as_json: bool) -> None:
    """Only the configuration goes to standard output, so that it can be sent to a file."""
    assert outcome.agent and outcome.token
    agent, setup = outcome.agent, setup_for(client, url, outcome.token, outcome.agent.toolset, http=http)
    if as_json:
        print_json({"credential_id": agent.name, "token": outcome.token, "mcp_config": setup.config})
        return
    caps = {"of loss a day": agent.policy.max_daily_loss_usd, "of exposure": agent.policy.max_exposure_usd}
    more_caps = "".join(f", {usd(cap_usd)} {what}" for what, cap_usd in caps.items() if cap_usd is not None)
    say(outcome.message, STRONG, aside=True)
    say(
        f"Approval: {_approval_words(agent.policy)}. "
        f"Caps: {usd(agent.policy.max_order_usd)} an order, {usd(agent.policy.max_daily_usd)} a day"
        f"{more_caps}.",
        aside=True,
    )
    say(aside=True)
    say(setup.instruction, aside=True)
    say(aside=True)
    verbatim(setup.text)
    if not sys.stdout.isatty():
        say("(It went to the file or pipe that you gave.)", aside=True)
    say(aside=True)
    say(f"The token is shown only now. `signoff agent rotate {agent.name}` replaces it.", WARNING, aside=True)


def show_agents(agents: list[AgentView], now_ns: int, accounts: Sequence[AccountView] = ()) -> None:
    if not agents:
        say("No agents yet. Add one with `signoff agent add NAME --toolset plain`.")
        return
    table(
        ["agent", "account", "state", ">used", ">reserved", ">daily cap", "dead-man", "seen"],
        (
            [
                agent.name,
                _accounts(agent, accounts),
                _state(agent),
                usd(agent.daily.used_usd),
                usd(agent.daily.reserved_usd),
                usd(agent.policy.max_daily_usd),
                _deadman(agent.deadman, now_ns),
                "never" if agent.last_seen_ns is None else span(now_ns - agent.last_seen_ns),
            ]
            for agent in agents
        ),
    )
    for agent in agents:
        if uses := [f"{name} {use}" for name, use in _own_caps(agent).items() if use]:
            say(f"{agent.name}: {'; '.join(uses)}", hang="  ")


def _own_caps(agent: AgentView) -> dict[str, str]:
    """Those on its loss and its exposure, each with how much is taken. Empty: it has no such cap."""
    policy, loss, exposure = agent.policy, "", ""
    if pnl := agent.day_pnl_range:
        loss = f"{usd(policy.max_daily_loss_usd)} ({pnl.as_loss.text()} lost today)"
    if usage := agent.exposure:
        taken = f"{usd(usage.used_usd)} held, {usd(usage.reserved_usd)} reserved"
        exposure = f"{usd(policy.max_exposure_usd)} ({taken})"
    return {"max-daily-loss": loss, "max-exposure": exposure}


def policy_facts(agent: AgentView) -> dict[str, str]:
    policy = agent.policy
    switches = {
        "read-only": policy.read_only,
        "account-wide": policy.account_wide,
        "require-deadman": policy.require_deadman,
    }
    are_on = ", ".join(name for name, is_on in switches.items() if is_on)
    return {
        "approval": _approval_words(policy),
        "max-order": usd(policy.max_order_usd),
        "max-daily": usd(policy.max_daily_usd),
        **{name: use or NO_LIMIT for name, use in _own_caps(agent).items()},
        "max-open": str(policy.max_open_orders),
        "max-waiting": str(policy.max_waiting),
        "max-writes": f"{policy.max_writes_per_minute} a minute",
        "allow": "all markets" if policy.allow is None else ", ".join(map(str, policy.allow)) or "no market",
    } | ({"also": are_on} if are_on else {})


def _approval_words(policy: AgentPolicy) -> str:
    if policy.approval == "auto":
        return "auto, so no human sees an order that is within limits"
    passed = ["exits"] if policy.auto_exits else []
    if policy.auto_under_usd is not None:
        passed.append(f"orders under {usd(policy.auto_under_usd)} up to {usd(policy.auto_daily_usd)} a day")
    return f"by a human, except for {' and '.join(passed)}" if passed else "by a human, for every order"


def _accounts(agent: AgentView, accounts: Sequence[AccountView]) -> str:
    modes = {account.name: account.mode for account in accounts}
    more = [f"{name} ({modes.get(name, '?').upper()})" for name in agent.more_accounts]
    return ", ".join([f"{agent.account} ({(agent.mode or 'gone').upper()})", *more])


def _state(agent: AgentView) -> str:
    if agent.revoked:
        return "revoked"
    if agent.state != "trading":
        return agent.state.replace("_", "-").upper()
    return approval_word(agent.policy)


def _deadman(deadman: DeadmanView, now_ns: int) -> str:
    if deadman.expires_at_ns is not None:
        return minutes_seconds(deadman.expires_at_ns - now_ns)
    return "FIRED" if deadman.tripped else "off"
