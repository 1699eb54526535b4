"""`signoff status`: how things stand."""

from collections import defaultdict

from signoff_console.cli.accounts import show_accounts
from signoff_console.cli.agents import show_agents
from signoff_console.cli.arguments import AsJson
from signoff_console.cli.output import (
    BAD,
    GOOD,
    WARNING,
    heading,
    moment,
    print_json,
    say,
    table,
)
from signoff_console.cli.seat import seated
from signoff_console.cli.stopping import resume_command
from signoff_console.cli.ticket import describe_order, describe_request, symbol
from signoff_console.wording import mark_origin
from signoff_shared.api.views import Overview, PositionView
from signoff_shared.clock import minutes_seconds
from signoff_shared.money import quantity, usd_price
from signoff_shared.orders import State
from signoff_shared.text import clip


def status(as_json: AsJson = False) -> None:
    """Show accounts, agents, orders and positions."""
    with seated() as seat:
        session, overview = seat.wait(seat.api.session()), seat.overview()
    if as_json:
        server = {"url": seat.api.url, "version": session.version, "operator": session.operator.name}
        print_json(server | overview.model_dump(mode="json"))
        return
    _show_state(overview)
    say(f"Signoff {session.version} at {seat.api.url}, as {session.operator.name}")
    heading("Accounts")
    show_accounts(overview.accounts, overview.now_ns)
    heading("Agents")
    show_agents([agent for agent in overview.agents if not agent.revoked], overview.now_ns, overview.accounts)
    _show_in_flight(overview)
    _show_orders(overview)
    if overview.positions:
        heading("Positions")
        headers = ["market", "account", ">held", ">average", ">mark", "from", ">unrealised"]
        table(headers, (_position(position, overview.now_ns) for position in overview.positions))


def _show_state(overview: Overview) -> None:
    line = f"{overview.state.replace('_', '-').upper()}, {len(overview.waiting)} waiting"
    if overview.waiting:
        line += f", next expires in {minutes_seconds(overview.waiting[0].expires_at_ns - overview.now_ns)}"
    say(line, GOOD if overview.state == "trading" else BAD)
    for halt in overview.halts:
        since = f"By {halt.by} at {moment(halt.since_ns)}; `{resume_command(halt.scope)}` lifts it."
        say(f"{clip(halt.cause, 300).rstrip('.')}. {since}", WARNING, lead="! ")
    if overview.store_problem:
        say(overview.store_problem, BAD, lead="! ")


def _show_in_flight(overview: Overview) -> None:
    if overview.in_flight:
        heading("In flight")
    for request in overview.in_flight:
        say(f"#{request.pending_id} {request.agent}: {describe_request(request)}", hang="  ")
        say(request.outcome, WARNING, lead="  ")
    if any(request.state is State.UNKNOWN for request in overview.in_flight):
        say("If the venue's own records tell you which, end an unknown with `signoff settle ID`.")


def _show_orders(overview: Overview) -> None:
    if not overview.orders:
        return
    heading("Resting orders")
    table(
        ["order", "agent", "account", "rests"],
        (
            [str(order.order_id), order.agent or "(outside)", order.account, describe_order(order)]
            for order in overview.orders
        ),
    )
    unconfirmed = defaultdict(list)
    for order in overview.orders:
        if order.cancel_reason:
            unconfirmed[clip(order.cancel_problem or "", 200)].append(order.order_id)
    for problem, order_ids in unconfirmed.items():
        if len(order_ids) == 1:
            what = f"The cancel of order {order_ids[0]} is not confirmed."
        else:
            some = ", ".join(map(str, order_ids[:5])) + "…" * (len(order_ids) > 5)
            what = f"The cancels of {len(order_ids):,} orders are not confirmed ({some})."
        say(f"{what} {problem}", WARNING, lead="! ")


def _position(position: PositionView, now_ns: int) -> list[str]:
    side = f" {position.side.upper()}" if position.instrument.kind == "event" else ""
    return [
        symbol(position.instrument),
        position.account,
        quantity(position.count) + side,
        usd_price(position.average_price),
        usd_price(position.mark),
        mark_origin(position, now_ns),
        position.unrealised_range.text(signed=True),
    ]
