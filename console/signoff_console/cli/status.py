"""`signoff status` and `signoff pending`: how things stand. Each sums up first, and lists only a few."""

from typing import Annotated

import typer

from signoff_console.cli.accounts import show_accounts
from signoff_console.cli.agents import show_agents
from signoff_console.cli.alerts import show_alerts
from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import as_operator
from signoff_console.cli.limits import event_cap
from signoff_console.cli.output import BAD, GOOD, QUIET, WARNING, heading, print_json, say, table
from signoff_console.cli.ticket import describe_order, describe_request, show_waiting, symbol
from signoff_shared.api.views import Overview, PositionView
from signoff_shared.clock import caps_day_end, minutes_seconds
from signoff_shared.money import usd_price
from signoff_shared.text import trader_name
from signoff_shared.wording import asked_by, mark_origin, stop_in_full

MOST_LISTED = 10

Everything = Annotated[bool, typer.Option("--all", help=f"List all, and not only the first {MOST_LISTED}.")]


def status(everything: Everything = False, as_json: AsJson = False) -> None:
    """Show accounts, agents, orders and positions."""
    most = None if everything or as_json else MOST_LISTED
    with as_operator() as connection:
        session, overview = (
            connection.wait(connection.api.session()),
            connection.wait(connection.api.overview(most)),
        )
    if as_json:
        server = {"url": connection.api.url, "version": session.version, "operator": session.operator.name}
        print_json(server | overview.model_dump(mode="json", exclude={"alerts"}))
        return
    state = f"{overview.state.replace('_', '-').upper()}, {overview.waiting_count:,} waiting"
    if overview.waiting:
        state += f", next expires in {minutes_seconds(overview.waiting[0].expires_at_ns - overview.now_ns)}"
    say(f"{state}, {overview.resting_count:,} resting", GOOD if overview.state == "trading" else BAD)
    show_alerts(overview)
    say(f"Signoff {session.version} at {connection.api.url}, as {session.operator.name}")
    say(f"Today is the UTC day, which ends at {caps_day_end(overview.now_ns)}.", QUIET)
    heading("Accounts")
    show_accounts(overview.accounts)
    for account in overview.accounts:
        if cap := event_cap(account):
            say(f"{account.name}: max-event-usd {cap}", hang="  ")
    heading("Agents")
    agents = [agent for agent in overview.agents if not agent.revoked]
    show_agents(agents[:most], overview.now_ns, overview.accounts)
    _say_left_out(len(agents), most, "status")
    _show_trading(overview, most)


def pending(everything: Everything = False, as_json: AsJson = False) -> None:
    """List the orders that wait for a decision."""
    most = None if everything or as_json else MOST_LISTED
    with as_operator() as connection:
        overview = connection.wait(connection.api.overview(most))
    if as_json:
        print_json({"pending": overview.model_dump(mode="json", include={"waiting"})["waiting"]})
        return
    if overview.waiting:
        decide = f"`signoff approve {overview.waiting[0].pending_id}` shows one and asks."
        say(f"{overview.waiting_count:,} waiting, soonest to expire first. {decide}")
    else:
        say("Nothing is waiting.")
    show_alerts(overview)
    for request in overview.waiting:
        say()
        show_waiting(request, overview.now_ns)
    _say_left_out(overview.waiting_count, most, "pending")


def _say_left_out(count: int, most: int | None, command: str) -> None:
    if most is not None and count > most:
        say(f"… and {count - most:,} more. `signoff {command} --all` lists them.", QUIET)


def _show_trading(overview: Overview, most: int | None) -> None:
    if overview.in_flight:
        heading("In flight")
        for request in overview.in_flight[:most]:
            say(f"#{request.pending_id} {asked_by(request)}: {describe_request(request)}", hang="  ")
            say(request.outcome, WARNING, lead="  ")
        _say_left_out(len(overview.in_flight), most, "status")
    if overview.orders:
        heading("Resting orders")
        table(
            ["order", "agent", "account", "rests"],
            (
                [
                    str(order.order_id),
                    trader_name(order.agent or "(outside)"),
                    order.account,
                    describe_order(order),
                ]
                for order in overview.orders
            ),
        )
        _say_left_out(overview.resting_count, most, "status")
    if overview.positions:
        heading("Positions")
        headers = ["market", "account", ">held", ">average", ">mark", "from", ">unrealised"]
        listed = sorted(overview.positions, key=_is_calm)[:most]
        table(headers, (_position(each, overview.now_ns) for each in listed), [*map(_protection, listed)])
        _say_left_out(len(overview.positions), most, "status")


def _is_calm(position: PositionView) -> bool:
    return all(stop.state == "armed" for stop in position.stops)


def _protection(position: PositionView) -> str:
    return "; ".join(stop_in_full(stop).text for stop in position.stops) or "no stop"


def _position(position: PositionView, now_ns: int) -> list[str]:
    return [
        symbol(position.instrument),
        position.account,
        position.instrument.amount(position.count, position.side),
        usd_price(position.average_price),
        usd_price(position.mark),
        mark_origin(position, now_ns),
        position.unrealised_range.text(signed=True),
    ]
