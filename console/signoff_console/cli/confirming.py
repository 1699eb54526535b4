"""What the commands that sign an order share: their flags, the ticket and its question, and the result."""

from decimal import Decimal
from typing import Annotated, Any

import typer

from signoff_console.cli.arguments import contracts, price
from signoff_console.cli.output import BAD, EXIT_REFUSED, EXIT_UNCONFIRMED, GOOD, WARNING, print_json, say
from signoff_console.cli.prompts import agrees, ask
from signoff_console.cli.ticket import show_stakes, show_ticket
from signoff_shared.api.actions import Outcome
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import OrderWarning
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import parse_amount, quantity
from signoff_shared.orders import State
from signoff_shared.text import clip

_IN_FLIGHT = (State.APPROVED, State.SENDING, State.UNKNOWN)
MARKET_HELP = "Its id, its symbol or a link."


def price_option(meaning: str) -> Any:
    return typer.Option(parser=price, metavar="PRICE", help=meaning)


def count_option(meaning: str) -> Any:
    return typer.Option(parser=contracts, metavar="N", help=meaning)


Market = Annotated[str, typer.Argument(metavar="MARKET", help=MARKET_HELP)]
Account = Annotated[
    str | None, typer.Option("--account", metavar="NAME", help="Needed only if several have that market.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Note = Annotated[
    str, typer.Option("--note", "--reason", metavar="TEXT", help="The journal keeps it.", show_default=False)
]
Accept = Annotated[
    list[str] | None,
    typer.Option(metavar="WARNING", help="When it does not ask: acknowledge a warning by name. Repeatable."),
]
Stop = Annotated[Decimal | None, price_option("Close the position if the price turns to this.")]
Worst = Annotated[Decimal | None, price_option("The worst price at which the stop may fill.")]
Take = Annotated[Decimal | None, price_option("Close the position at this better price.")]


def require_unasked(as_json: bool, is_unasked: bool, flags: str = "--yes") -> None:
    if as_json and not is_unasked:
        raise typer.BadParameter(f"--json shows no ticket, so it needs {flags}.")


def review(ticket: Ticket, *, is_silent: bool) -> None:
    """Show it, and refuse it if it is blocked."""
    if not is_silent:
        show_ticket(ticket)
    if ticket.blocker:
        raise Refusal.from_problem(ticket.blocker)


def confirm(ticket: Ticket, verb: str, what: str, otherwise: str = "Nothing was sent.") -> None:
    """An order that has a warning takes its count. A close never does: getting out must be quick."""
    show_stakes(ticket)
    if ticket.warnings and ticket.request.purpose == "order":
        count = sum((leg.count for leg in ticket.legs), Decimal(0))
        is_confirmed = _is_count(ask(f"To {verb}, type the count ({quantity(count)}):"), count)
    else:
        is_confirmed = agrees(f"{verb.capitalize()} {what}?")
    if not is_confirmed:
        say(otherwise, aside=True)
        raise typer.Exit(EXIT_REFUSED)


def require_accepted(warnings: list[OrderWarning], typed: list[str] | None, lead: str, verb: str) -> None:
    """Nobody is asked about these warnings, so `--accept` must name each."""
    accepted = [name.strip() for names in typed or [] for name in names.split(",")]
    if unaccepted := [warning for warning in warnings if warning.name not in accepted]:
        flags = " ".join(f"--accept {warning.name}" for warning in unaccepted)
        raise Refusal(
            Code.REVIEW_AGAIN,
            " ".join([lead, *(warning.text + "." * (warning.text[-1] != "?") for warning in unaccepted)]),
            hint=f"To {verb} it all the same, add {flags}",
            warnings=[warning.name for warning in unaccepted],
        )


def warning_names(ticket: Ticket) -> list[str]:
    return [warning.name for warning in ticket.warnings]


def show_result(outcome: Outcome, as_json: bool) -> None:
    """It exits non-zero unless the venue took the order and, of a close, nothing is left."""
    state = outcome.request.state if outcome.request else State.UNKNOWN
    went_well = state in (State.ACCEPTED, State.PENDING)  # pending: a second operator has yet to approve
    if as_json:
        print_json(outcome.model_dump(mode="json", include={"message", "request", "positions_left"}))
    else:
        say(outcome.message, GOOD if went_well and not outcome.positions_left else BAD)
        for leg in outcome.request.legs if outcome.request else []:
            if leg.refusal and leg.refusal not in " ".join([outcome.message, *outcome.positions_left]):
                say(clip(leg.refusal, 300), lead="  ")
        for problem in outcome.unresolved:
            say(problem, WARNING, lead="! ")
        show_left(outcome)
        if state in _IN_FLIGHT:
            say("Signoff keeps asking the venue, and never sends it twice. Watch `signoff status`.")
    if state in _IN_FLIGHT or outcome.positions_left:
        raise typer.Exit(EXIT_UNCONFIRMED)
    if not went_well:
        raise typer.Exit(EXIT_REFUSED)


def show_left(outcome: Outcome) -> None:
    if outcome.positions_left:
        say("Still open:", WARNING, lead="! ")
    for position in outcome.positions_left:
        say(position, lead="  ", hang="    ")


def _is_count(typed: str, count: Decimal) -> bool:
    try:
        return parse_amount(typed) == count
    except ValueError:
        return False
