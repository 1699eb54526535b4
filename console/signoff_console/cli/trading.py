"""The operator's own trading: order, close, protect and flatten."""

from decimal import Decimal
from typing import Annotated, Literal

import typer

from signoff_console.cli.arguments import AsJson, Reason, contracts, row_id
from signoff_console.cli.confirming import (
    MARKET_HELP,
    Accept,
    Account,
    Market,
    Note,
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
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import BAD, EXIT_REFUSED, GOOD, STRONG, print_json, say
from signoff_console.cli.prompts import agrees
from signoff_console.cli.stopping import OneAccount, OneAgent, OutsideToo, resume_command, show_stopped
from signoff_shared.api.actions import Decision, Outcome
from signoff_shared.api.drafts import (
    CloseDraft,
    FlattenDraft,
    OrderDraft,
    PlanDraft,
    ProtectDraft,
    RepeatDraft,
    TicketDraft,
    Triggers,
)
from signoff_shared.api.sentences import read
from signoff_shared.api.ticket import MARKET_SHUT
from signoff_shared.policy import Scope

Owner = Annotated[
    str | None,
    typer.Option("--agent", metavar="NAME", help="Only this owner's part: an agent, an operator or outside."),
]
HeldSide = Annotated[
    Literal["yes", "no"] | None, typer.Option(case_sensitive=False, help="Needed only while both are held.")
]


def order(
    action: Annotated[
        Literal["buy", "sell"] | None, typer.Argument(case_sensitive=False, metavar="buy|sell")
    ] = None,
    count: Annotated[Decimal | None, typer.Argument(parser=contracts, metavar="COUNT")] = None,
    market: Annotated[str | None, typer.Argument(metavar="MARKET", help=MARKET_HELP)] = None,
    side: Annotated[
        Literal["yes", "no"] | None, typer.Option(case_sensitive=False, help="Of an event. Left out, yes.")
    ] = None,
    limit: Annotated[Decimal | None, price_option("Of the side traded. Left out, a market order.")] = None,
    tif: Annotated[
        Literal["gtc", "day", "ioc", "fok"] | None,
        typer.Option(
            case_sensitive=False,
            help="Rest until canceled, rest for the day, fill what it can now, or all or none. "
            "Left out, day for a stock, and else gtc.",
        ),
    ] = None,
    account: Account = None,
    again: Annotated[
        int | None,
        typer.Option("--from", parser=row_id, metavar="ID", help="Take up a request that ended unsent."),
    ] = None,
    stop: Stop = None,
    worst: Worst = None,
    take: Take = None,
    note: Note = "",
    accept: Accept = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Place an order of your own."""
    prices = {"limit_price": limit, "stop_price": stop, "worst_price": worst, "take_price": take}
    terms = {"action": action, "count": count, "market": market, "side": side, "tif": tif, "account": account}
    terms = {name: value for name, value in terms.items() if value is not None}
    draft: OrderDraft | RepeatDraft
    if again is not None and terms:
        raise typer.BadParameter("--from takes the order from that request. Only its prices can be given.")
    if again is not None:
        draft = RepeatDraft.model_validate(prices | {"pending_id": again})
    elif market is not None:
        draft = OrderDraft.model_validate(prices | terms)
    else:
        raise typer.BadParameter("Write it like `signoff order buy 100 MARKET --limit 0.60`, or give --from.")
    _send(draft, note, yes, as_json, accept)


def close(
    market: Market,
    account: Account = None,
    owner: Owner = None,
    side: HeldSide = None,
    count: Annotated[Decimal | None, count_option("Close only so many.")] = None,
    limit: Annotated[Decimal | None, price_option("The worst price. Left out, Signoff sets one.")] = None,
    note: Note = "",
    accept: Accept = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Close a position, whoever owns it. No halt or cap is in its way."""
    draft = CloseDraft(market=market, account=account, owner=owner, side=side, count=count, limit_price=limit)
    _send(draft, note, yes, as_json, accept)


def protect(
    market: Market,
    account: Account = None,
    owner: Owner = None,
    side: HeldSide = None,
    stop: Stop = None,
    worst: Worst = None,
    take: Take = None,
    off: Annotated[bool, typer.Option("--off", help="Take off its stop and its take-profit.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Set a stop or a take-profit on a position."""
    triggers = Triggers(stop_price=stop, worst_price=worst, take_price=take)
    if triggers.are_given == off:
        raise typer.BadParameter("Give --stop, --take or both, or else --off.")
    draft = ProtectDraft(market=market, account=account, owner=owner, side=side, off=off, **dict(triggers))
    outcome = _carry_out(draft, "Take it off?" if off else "Protect it?", yes, as_json)
    if as_json:
        print_json({"message": outcome.message})
    else:
        say(outcome.message, GOOD)


def flatten(
    agent: OneAgent = None,
    account: OneAccount = None,
    outside_too: OutsideToo = False,
    reason: Reason = "",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Halt, cancel every order and close every position."""
    draft = FlattenDraft(scope=Scope(agent=agent, account=account), outside_too=outside_too)
    outcome = _carry_out(draft, f"Flatten {draft.scope.label}?", yes, as_json, reason)
    show_stopped(outcome, as_json, f"A halt holds until `{resume_command(draft.scope)}`.", closes=True)


def _send(draft: TicketDraft, note: str, yes: bool, as_json: bool, accept: list[str] | None = None) -> None:
    """Show an order's ticket, ask, and sign it. Only a shut market holds a close back."""
    require_unasked(as_json, yes)
    with as_operator() as connection:
        connection.sealed_key()
        review(ticket := connection.wait(connection.api.draft(draft)), is_silent=as_json)
        if not yes:
            confirm(ticket, *(("close", "it") if draft.do == "close" else ("send", "this order")))
        else:
            grave = [warning for warning in ticket.warnings if warning.is_grave]
            grave = [warning for warning in grave if draft.do != "close" or warning.name == MARKET_SHUT]
            require_accepted(grave, accept, "Nothing was sent.", "send")
        outcome = connection.act(Decision.of(ticket, warning_names(ticket), note))
    show_result(outcome, as_json)


def _carry_out(draft: PlanDraft, question: str, yes: bool, as_json: bool, reason: str = "") -> Outcome:
    """Show the ticket of a stop or a flatten, ask, and sign it."""
    require_unasked(as_json, yes)
    with as_operator() as connection:
        connection.sealed_key()
        plan = connection.wait(connection.api.plan(draft))
        action = type(plan.action).model_validate(dict(plan.action) | {"reason": reason})
        if not as_json:
            headline = f"{plan.mode.upper()}: {read(plan.headline, plan.now_ns)}"
            say(headline, BAD if plan.mode == "live" else STRONG, hang="  ")
            for fact in plan.facts:
                say(f"{fact.label}: {read(fact.sentence, plan.now_ns)}", hang="  ")
            say()
        if not (yes or agrees(question)):
            say("Nothing was done.", aside=True)
            raise typer.Exit(EXIT_REFUSED)
        return connection.act(action)
