"""The commands that decide: approve and reject, and settle and payout, where a venue is silent."""

from decimal import Decimal
from typing import Annotated

import typer

from signoff_console.cli.arguments import AsJson, RequestId, price
from signoff_console.cli.confirming import (
    Accept,
    Account,
    Market,
    Stop,
    Take,
    Worst,
    Yes,
    confirm,
    count_option,
    price_option,
    require_accepted,
    require_unasked,
    review,
    show_result,
    warning_names,
)
from signoff_console.cli.connection import act, as_operator
from signoff_console.cli.output import say
from signoff_shared.api.actions import Decision, Payout, Reject, Settle
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import State


def approve(
    pending_id: RequestId,
    digest: Annotated[
        str | None,
        typer.Option(metavar="D", help="Approve these exact terms without asking. From `pending --json`."),
    ] = None,
    count: Annotated[Decimal | None, count_option("Approve fewer than were asked for.")] = None,
    limit: Annotated[Decimal | None, price_option("Approve at a better price than was asked for.")] = None,
    stop: Stop = None,
    worst: Worst = None,
    take: Take = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="The agent reads it.", show_default=False)] = "",
    accept: Accept = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show an order's ticket, ask, and send it."""
    require_unasked(as_json, yes or digest is not None, "--digest or --yes")
    prices = {"limit_price": limit, "stop_price": stop, "worst_price": worst, "take_price": take}
    with as_operator() as connection:
        ticket = connection.wait(connection.api.ticket(pending_id, count, **prices))
        if ticket.blocker and ticket.blocker.code == Code.NOT_PENDING:
            refusal = Refusal.from_problem(ticket.blocker)
            if ticket.request.state is State.EXPIRED:
                refusal.hint = f"`signoff order --from {pending_id}` takes it up again, as your own."
            raise refusal
        if digest is not None and digest.strip().lower() != ticket.request.digest:
            raise Refusal(
                Code.DIGEST_MISMATCH,
                f"That is not the digest of #{pending_id}. Nothing was approved.",
                hint="Take the id and the whole digest from `signoff pending --json`.",
            )
        connection.sealed_key()  # who cannot approve hears so before being asked
        review(ticket, is_silent=as_json or digest is not None)
        if yes or digest is not None:
            require_accepted(ticket.warnings, accept, f"#{pending_id} still waits.", "approve")
        else:
            otherwise = f"Not approved. To turn it down, run `signoff reject {pending_id}`."
            confirm(ticket, "approve", f"#{pending_id}", otherwise)
        outcome = connection.act(Decision.of(ticket, warning_names(ticket), note))
    show_result(outcome, as_json)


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
    market: Market,
    paid: Annotated[
        Decimal, typer.Argument(parser=price, metavar="PRICE", help="On an event: 1 for YES, 0 for NO.")
    ],
    note: Annotated[str, typer.Option("--note", "--reason", metavar="TEXT", help="How you know.")],
    account: Account = None,
) -> None:
    """Book a settlement that the venue does not report."""
    with as_operator() as connection:
        found = connection.wait(connection.api.resolve_market(market, account))
        outcome = connection.act(Payout(instrument_id=found.instrument_id, price=paid, reason=note))
    say(outcome.message)
