"""The commands that decide: pending, approve and reject, and settle and payout, where a venue is silent."""

from decimal import Decimal
from typing import Annotated

import typer

from signoff_console.cli.arguments import AsJson, RequestId, contracts, price, row_id
from signoff_console.cli.connection import act, as_operator
from signoff_console.cli.output import (
    BAD,
    EXIT_REFUSED,
    EXIT_UNCONFIRMED,
    GOOD,
    print_json,
    say,
)
from signoff_console.cli.prompts import agrees, ask
from signoff_console.cli.ticket import show_stakes, show_ticket
from signoff_shared.api.actions import Approve, Outcome, Payout, Reject, Settle
from signoff_shared.api.ticket import Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import parse_amount, quantity
from signoff_shared.orders import State
from signoff_shared.text import clip

_IN_FLIGHT = (State.APPROVED, State.SENDING, State.UNKNOWN)


def approve(
    pending_id: RequestId,
    digest: Annotated[
        str | None,
        typer.Option(metavar="D", help="Approve these exact terms without asking. From `pending --json`."),
    ] = None,
    count: Annotated[
        Decimal | None, typer.Option(parser=contracts, metavar="N", help="Approve fewer than were asked for.")
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="WARNING", help="With --digest: acknowledge a warning by name. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show an order's ticket, ask, and send it."""
    if as_json and digest is None:
        raise typer.BadParameter("--json shows no ticket, so it needs --digest.")
    with as_operator() as connection:
        ticket = connection.wait(connection.api.ticket(pending_id, count))
        if ticket.blocker and ticket.blocker.code == Code.NOT_PENDING:
            raise Refusal.from_problem(ticket.blocker)
        if digest is None:
            connection.sealed_key()  # who cannot approve hears so before being asked
            accepted = _confirm(ticket)
        else:
            accepted = [name.strip() for names in accept or [] for name in names.split(",")]
            _check_unasked(ticket, digest, accepted)
        outcome = connection.act(Approve.of(ticket, accepted))
    _show_result(outcome, as_json)


def _confirm(ticket: Ticket) -> list[str]:
    """Returns the warnings that the operator saw and accepted."""
    show_ticket(ticket)
    if ticket.blocker:
        say()
        raise Refusal.from_problem(ticket.blocker)
    show_stakes(ticket)
    if ticket.warnings:
        count = sum((leg.count for leg in ticket.legs), Decimal(0))
        is_confirmed = _is_count(ask(f"To approve, type the count ({quantity(count)}):"), count)
    else:
        is_confirmed = agrees(f"Approve #{ticket.request.pending_id}?")
    if not is_confirmed:
        say(f"Not approved. To turn it down, run `signoff reject {ticket.request.pending_id}`.", aside=True)
        raise typer.Exit(EXIT_REFUSED)
    return [warning.name for warning in ticket.warnings]


def _is_count(typed: str, count: Decimal) -> bool:
    try:
        return parse_amount(typed) == count
    except ValueError:
        return False


def _check_unasked(ticket: Ticket, digest: str, accepted: list[str]) -> None:
    """Nobody saw this ticket, so it may be signed only if it holds nothing but what the flags name."""
    pending_id = ticket.request.pending_id
    if digest.strip().lower() != ticket.request.digest:
        raise Refusal(
            Code.DIGEST_MISMATCH,
            f"That is not the digest of #{pending_id}. Nothing was approved.",
            hint="Take the id and the whole digest from `signoff pending --json`.",
        )
    if ticket.blocker:
        raise Refusal.from_problem(ticket.blocker)
    if unaccepted := [warning for warning in ticket.warnings if warning.name not in accepted]:
        flags = " ".join(f"--accept {warning.name}" for warning in unaccepted)
        raise Refusal(
            Code.REVIEW_AGAIN,
            f"#{pending_id} still waits. " + " ".join(f"{warning.text}." for warning in unaccepted),
            hint=f"To approve it all the same, add {flags}",
            warnings=[warning.name for warning in unaccepted],
        )


def _show_result(outcome: Outcome, as_json: bool) -> None:
    state = outcome.request.state if outcome.request else State.UNKNOWN
    went_well = state in (State.ACCEPTED, State.PENDING)  # pending: a second operator has yet to approve
    if as_json:
        print_json({"message": outcome.message, "request": outcome.request})
    else:
        say(outcome.message, GOOD if went_well else BAD)
        for leg in outcome.request.legs if outcome.request else []:
            if leg.refusal and leg.refusal not in outcome.message:
                say(clip(leg.refusal, 300), lead="  ")
        if state in _IN_FLIGHT:
            say("Signoff keeps asking the venue, and never sends it twice. Watch `signoff status`.")
    if not went_well:
        raise typer.Exit(EXIT_UNCONFIRMED if state in _IN_FLIGHT else EXIT_REFUSED)


def reject(
    pending_id: RequestId,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why. The agent is told.", show_default=False)
    ] = "",
) -> None:
    """Turn a waiting order down."""
    say(act(Reject(pending_id=pending_id, reason=reason)).message)


def settle(
    pending_id: RequestId,
    placed: Annotated[
        bool,
        typer.Option("--placed/--not-placed", help="What the venue's own records show.", show_default=False),
    ],
    note: Annotated[str, typer.Option("--note", "--reason", metavar="TEXT", help="How you know.")],
    order: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Which order of a batch, from 1. Left out, they are listed."),
    ] = None,
) -> None:
    """End an unknown outcome by hand. Later evidence from the venue overrules you."""
    say(act(Settle(pending_id=pending_id, placed=placed, order=order, reason=note)).message)


def payout(
    instrument_id: Annotated[int, typer.Argument(parser=row_id, metavar="MARKET", help="Its instrument id.")],
    paid: Annotated[
        Decimal, typer.Argument(parser=price, metavar="PRICE", help="On an event: 1 for YES, 0 for NO.")
    ],
    note: Annotated[str, typer.Option("--note", "--reason", metavar="TEXT", help="How you know.")],
) -> None:
    """Book a settlement that the venue does not report."""
    say(act(Payout(instrument_id=instrument_id, price=paid, reason=note)).message)
