"""Finding a request, waiting for it to move, and the two ways that it ends with no decision."""

import asyncio
from collections.abc import Callable

from pydantic import JsonValue

from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import request_view
from signoff_server.store.records import RequestRow
from signoff_server.store.requests import (
    StoredRequest,
    agents_newest,
    expiring_by,
    load_request,
    request_by_client_id,
    request_by_id,
    requests_in,
    waiting_on_account,
)
from signoff_server.store.tx import Tx
from signoff_shared.api.views import RequestView
from signoff_shared.clock import span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import Entry
from signoff_shared.orders import State


def is_answered(request: RequestView) -> bool:
    return request.state not in (State.APPROVED, State.SENDING)


def find_request(tx: Tx, pending_id: int) -> StoredRequest:
    if (stored := request_by_id(tx, pending_id)) is None:
        hint = "`signoff pending` lists the waiting ones."
        raise Refusal(Code.NOT_FOUND, f"There is no request {pending_id}.", hint=hint)
    return stored


def require_pending(tx: Tx, stored: StoredRequest) -> None:
    """Expiry is checked here too, so a late sweep is harmless."""
    request = stored.request
    is_waiting = request.id and request.state is State.PENDING  # a draft has no id, and does not expire
    is_late = is_waiting and tx.now_ns >= request.expires_at_ns
    state = State.EXPIRED if is_late else request.state
    if state is not State.PENDING:
        by = f" (decided by {request.decided_by})" if request.decided_by not in (None, SIGNOFF) else ""
        cause = f"Request {request.id} is no longer waiting: it is {state}{by}."
        raise Refusal(Code.NOT_PENDING, cause, pending_id=request.id, state=state.value)


def expire_if_due(tx: Tx, stored: StoredRequest, **data: JsonValue) -> None:
    request = stored.request
    if request.state is State.PENDING and tx.now_ns >= request.expires_at_ns:
        waited = span(request.expires_at_ns - request.created_at_ns)
        stored.end(tx, State.EXPIRED, SIGNOFF, "expired", f"Nobody decided within {waited}.", **data)


async def wait_for(
    desk: Desk,
    pending_id: int,
    is_done: Callable[[RequestView], bool],
    wait_s: float,
    *,
    undone_at_seq: int = 0,
) -> RequestView:
    """The request once `is_done`, or as it stands when the time is up. `undone_at_seq` spares a look."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + wait_s

    def may_end_the_wait(entry: Entry) -> bool:
        return entry.request_id == pending_id and entry.kind != "request.sending"

    with desk.events.watch(may_end_the_wait) as wakeup:
        if desk.events.head.seq <= undone_at_seq:
            await wakeup.wait(min(wait_s, 1))
        while True:
            request = await desk.store.read_inline(lambda tx: request_view(tx, find_request(tx, pending_id)))
            if request.state is State.PENDING and desk.clock() >= request.expires_at_ns:
                await desk.store.write(lambda tx: expire_if_due(tx, find_request(tx, pending_id)))
            elif is_done(request) or loop.time() >= deadline or desk.stopping.is_set():
                return request
            else:
                await wakeup.wait(min(deadline - loop.time(), 1))


async def get_request(
    desk: Desk,
    caller: Caller,
    *,
    pending_id: int | None = None,
    client_order_id: str | None = None,
    wait_s: float = 0,
) -> RequestView:
    """One of the caller's own. It waits while the request is undecided, in flight or unknown."""
    agent = caller.agent
    found_id = await desk.store.read(lambda tx: _own(tx, agent, pending_id, client_order_id).id)
    return await wait_for(desk, found_id, lambda request: request.state not in RESERVING, wait_s)


async def list_requests(
    desk: Desk, caller: Caller, *, state: State | None = None, before_id: int | None = None, limit: int
) -> list[RequestView]:
    """The caller's own, newest first."""
    agent = caller.agent
    return await desk.store.read(
        lambda tx: [request_view(tx, stored) for stored in agents_newest(tx, agent, state, before_id, limit)]
    )


async def list_unfinished(desk: Desk, caller: Caller) -> list[RequestView]:
    """The caller's own that wait or may be live, oldest first."""
    agent = caller.agent
    return await desk.store.read(
        lambda tx: [request_view(tx, stored) for stored in requests_in(tx, *RESERVING, agent=agent)]
    )


async def list_waiting(desk: Desk, caller: Caller, *, limit: int) -> list[RequestView]:
    """Those of every agent on the caller's account: its own first, then oldest first."""
    agent = caller.agent
    return await desk.store.read(
        lambda tx: [
            request_view(tx, stored) for stored in waiting_on_account(tx, caller.account, agent, limit)
        ]
    )


async def waiting_requests(desk: Desk, *, expiring_by_ns: int | None) -> list[RequestView]:
    """Those of every agent and account."""

    def read(tx: Tx) -> list[RequestView]:
        found = requests_in(tx, State.PENDING) if expiring_by_ns is None else expiring_by(tx, expiring_by_ns)
        return [request_view(tx, stored) for stored in found]

    return await desk.store.read(read)


async def withdraw(
    desk: Desk, caller: Caller, *, pending_id: int | None = None, client_order_id: str | None = None
) -> RequestView:
    agent = caller.trader

    def write(tx: Tx) -> RequestView:
        stored = load_request(tx, _own(tx, agent, pending_id, client_order_id))
        if stored.request.state is not State.WITHDRAWN:
            require_pending(tx, stored)
            stored.end(tx, State.WITHDRAWN, f"agent:{agent}", f"withdrawn by {agent}", None)
        return request_view(tx, stored)

    return await desk.store.write(write)


def _own(tx: Tx, agent: str, pending_id: int | None, client_order_id: str | None) -> RequestRow:
    """Another agent's request looks exactly like one that does not exist."""
    if client_order_id is not None:
        request = request_by_client_id(tx, agent, client_order_id)
    else:
        request = None if pending_id is None else tx.find(RequestRow, min(pending_id, 2**62))
    if request is None or request.agent != agent or pending_id not in (None, request.id):
        hint = (
            "list_requests shows your recent ones. Repeat a lost place_order with the same client_order_id."
        )
        raise Refusal(Code.NOT_FOUND, "This agent has no such request.", hint=hint)
    return request
