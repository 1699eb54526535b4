"""The commands that stop things, and the one that starts them again: cancel, halt and resume."""

from collections import Counter
from typing import Annotated

import typer

from signoff_console.cli.arguments import AsJson, Reason, order_id
from signoff_console.cli.confirming import show_left
from signoff_console.cli.connection import act, as_operator
from signoff_console.cli.output import EXIT_UNCONFIRMED, QUIET, STRONG, WARNING, print_json, say
from signoff_console.cli.ticket import describe_order
from signoff_shared.api.actions import Cancel, Halt, Outcome, Resume, WriteOff
from signoff_shared.policy import HaltLevel, Scope
from signoff_shared.text import clip

_MOST_LISTED = 5

OneAgent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="Only this agent.")]
OneAccount = Annotated[str | None, typer.Option("--account", metavar="NAME", help="Only this account.")]
OutsideToo = Annotated[
    bool, typer.Option("--outside-too", help="Also cancel orders that were placed without Signoff.")
]


def cancel(
    order_ids: Annotated[
        list[int],
        typer.Argument(parser=order_id, metavar="ORDER...", help="Order ids, from `signoff status`."),
    ],
    write_off: Annotated[
        bool,
        typer.Option("--write-off", help="Give up on orders whose cancel keeps failing. It needs --reason."),
    ] = False,
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """Cancel resting orders."""
    show_stopped(act((WriteOff if write_off else Cancel)(order_ids=order_ids, reason=reason)), as_json)


def halt(
    words: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    agent: OneAgent = None,
    account: OneAccount = None,
    reduce_only: Annotated[
        bool, typer.Option("--reduce-only", help="Milder: orders that close a position stay allowed.")
    ] = False,
    outside_too: OutsideToo = False,
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """Stop sending, void what waits and cancel what rests. It needs no passphrase."""
    scope = Scope(agent=agent, account=account)
    level: HaltLevel = "reduce_only" if reduce_only else "halted"
    reason = " ".join([reason, *(words or [])])  # one that was typed with no quotes
    outcome = act(Halt(scope=scope, level=level, outside_too=outside_too, reason=reason))
    still_open = f"Positions stay open: `signoff flatten{_flags(scope)}` closes them."
    show_stopped(outcome, as_json, f"It holds until `{resume_command(scope)}`. {still_open}")


def resume(agent: OneAgent = None, account: OneAccount = None, reason: Reason = "") -> None:
    """Lift a halt. Name the scope that it had."""
    action = Resume(scope=Scope(agent=agent, account=account), reason=reason)
    with as_operator() as connection:
        connection.overview()  # its head is signed, so a halt that comes during the prompt is not lifted
        say(connection.act(action).message)


def resume_command(scope: Scope) -> str:
    return f"signoff resume{_flags(scope)}"


def _flags(scope: Scope) -> str:
    return "".join(f" --{flag} {name}" for flag, name in scope.model_dump(exclude_none=True).items())


def show_stopped(
    outcome: Outcome, as_json: bool = False, afterword: str = "", *, closes: bool = False
) -> None:
    """Says what could not be stopped, and then exits non-zero."""
    if as_json:
        fields = {"message", "orders_left", "unresolved", *["positions_left"] * closes}
        print_json(outcome.model_dump(mode="json", include=fields))
    else:
        say(outcome.message, STRONG)
        for problem in outcome.unresolved:
            say(clip(problem, 300), WARNING, lead="! ")
        if outcome.orders_left:
            say("These may still fill. Watch `signoff status`.", WARNING, lead="! ")
        for order in outcome.orders_left[:_MOST_LISTED]:
            say(f"Order {order.order_id}: {describe_order(order)}", lead="  ", hang="    ")
            if order.cancel_problem:
                say(clip(order.cancel_problem, 200), QUIET, lead="    ")
        unlisted = Counter(
            (order.account, order.cancel_problem) for order in outcome.orders_left[_MOST_LISTED:]
        )
        for (account, why), count in unlisted.most_common(_MOST_LISTED):
            say(f"And {count:,} more on {account}. {clip(why or '', 200)}", lead="  ", hang="    ")
        show_left(outcome)
        if afterword:
            say(afterword)
    if outcome.orders_left or outcome.unresolved or outcome.positions_left:
        raise typer.Exit(EXIT_UNCONFIRMED)
