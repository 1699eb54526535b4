"""What each screen reads from the desk. Its template lays that out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from signoff_server.desk.admin.actions import show_close_on_phone
from signoff_server.desk.admin.phones import list_phones
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import PairedPhone
from signoff_server.desk.queries.overview import get_overview
from signoff_server.desk.queries.story import get_story
from signoff_server.desk.queries.ticket import get_ticket
from signoff_server.phone.rendering import render
from signoff_shared.api.drafts import Changes, CloseDraft
from signoff_shared.api.ticket import Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid, or_refusal
from signoff_shared.orders import State
from signoff_shared.parsing import parse_count, parse_price
from signoff_shared.policy import RowId, Scope

Asked = Mapping[str, str]  # the address's path and query
Screen = Callable[[Desk, PairedPhone, Asked], Awaitable[tuple[str, dict[str, Any]]]]

MOST_LISTED = 50
FIRST_LOOK_WAIT_S = 1.0  # after which a request shows without its figures, so that it can be rejected
_PENDING_ID: TypeAdapter[int] = TypeAdapter(RowId)


async def draw(desk: Desk, phone: PairedPhone, screen: Screen, asked: Asked) -> str:
    """Whatever cannot be read, the frame is drawn, since it holds the halt."""
    try:
        template, shown = await screen(desk, phone, asked)
    except Refusal as refusal:
        template, shown = "problem.html", {"problem": refusal}
    agents = sorted(caller.agent for caller in desk.principals.agents.values())
    accounts = [*desk.accounts] if len(desk.accounts) > 1 else []
    scopes = [Scope(), *(Scope(account=name) for name in accounts), *(Scope(agent=name) for name in agents)]
    return render(template, now_ns=desk.clock(), phone=phone, scopes=scopes, asked=asked, **shown)


def _of_overview(template: str) -> Screen:
    async def screen(desk: Desk, phone: PairedPhone, asked: Asked) -> tuple[str, dict[str, Any]]:
        return template, {"overview": await get_overview(desk, MOST_LISTED)}

    return screen


async def _request(desk: Desk, phone: PairedPhone, asked: Asked) -> tuple[str, dict[str, Any]]:
    try:
        pending_id = _PENDING_ID.validate_python(asked["pending_id"])
    except ValidationError:
        raise Refusal(Code.NOT_FOUND, "There is no such request.", hint="Check the link.") from None
    story = await get_story(desk, pending_id)
    if story.request.state is not State.PENDING:
        return "story.html", {"story": story, "overview": await get_overview(desk, MOST_LISTED)}

    async def read_ticket() -> Ticket:
        return await get_ticket(desk, pending_id, _changes(asked))

    ticket: Ticket | Refusal | None = None
    reading = asyncio.shield(or_refusal(read_ticket()))
    with suppress(TimeoutError):
        ticket = await asyncio.wait_for(reading, FIRST_LOOK_WAIT_S if "first" in asked else None)
    return "ticket.html", {"request": story.request, **_ticket_or_problem(ticket)}


async def _close(desk: Desk, phone: PairedPhone, asked: Asked) -> tuple[str, dict[str, Any]]:
    async def read_ticket() -> Ticket:
        position = {name: asked[name] for name in ("market", "account", "side", "owner") if name in asked}
        try:
            draft = CloseDraft(**position, **_changes(asked).model_dump(include={"count", "limit_price"}))
        except ValidationError:
            raise Refusal(Code.NOT_FOUND, "There is no such position.", hint="Check the link.") from None
        return await show_close_on_phone(desk, phone, draft)

    return "close.html", _ticket_or_problem(await or_refusal(read_ticket()))


async def _this_phone(desk: Desk, phone: PairedPhone, asked: Asked) -> tuple[str, dict[str, Any]]:
    paired = [each for each in await list_phones(desk) if each.name == phone.name][-1]  # a name can be reused
    return "phone.html", {"paired": paired, "overview": await get_overview(desk, 0)}


def _ticket_or_problem(found: Ticket | Refusal | None) -> dict[str, Any]:
    return (
        {"ticket": None, "problem": found}
        if isinstance(found, Refusal)
        else {"ticket": found, "problem": None}
    )


def _changes(asked: Asked) -> Changes:
    """What cannot be read is refused, so that all of an order is never offered in place of a part."""
    count, limit = asked.get("count", "").strip(), asked.get("limit", "").strip()
    try:
        return Changes(
            count=parse_count(count) if count else None, limit_price=parse_price(limit) if limit else None
        )
    except ValueError as error:
        cause = explain_invalid(error.errors()) if isinstance(error, ValidationError) else str(error)
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Correct it, or empty the field.") from None


BY_PATH: dict[str, Screen] = {
    "/": _of_overview("waiting.html"),
    "/positions": _of_overview("positions.html"),
    "/limits": _of_overview("limits.html"),
    "/history": _of_overview("history.html"),
    "/requests/{pending_id}": _request,
    "/close": _close,
    "/phone": _this_phone,
}
