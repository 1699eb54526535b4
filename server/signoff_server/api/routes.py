"""The operator API. `signoff_console.client` is its other end."""

from collections.abc import AsyncIterator
from functools import cache
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field, TypeAdapter, ValidationError
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff_server.api.guard import problem_response
from signoff_server.api.long_actions import LongActions
from signoff_server.api.metrics import exposition
from signoff_server.api.reasons import read_action
from signoff_server.desk.admin import actions, phones
from signoff_server.desk.admin.operators import list_operators
from signoff_server.desk.context.auth import authenticate_operator
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata import browsing, detail
from signoff_server.desk.marketdata.resolving import resolve_market
from signoff_server.desk.queries import history
from signoff_server.desk.queries.overview import get_overview
from signoff_server.desk.queries.scoreboard import get_scoreboard
from signoff_server.desk.queries.story import get_story
from signoff_server.desk.queries.ticket import get_ticket
from signoff_shared import VERSION
from signoff_shared.api import views
from signoff_shared.api.actions import Outcome, Signed, Step
from signoff_shared.api.drafts import Changes, Plan, PlanDraft, TicketDraft
from signoff_shared.api.markets import (
    MOST_AT_ONCE,
    Chart,
    ChartSpan,
    MarketDetail,
    MarketPage,
    MarketView,
    QuoteView,
)
from signoff_shared.api.phones import Offer, PairingCode, PairingLink, PhoneView
from signoff_shared.api.scores import MarketRow, Scoreboard, TradeRow
from signoff_shared.api.ticket import Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid, or_none
from signoff_shared.journal import Entry

T = TypeVar("T")

_SIGNED = TypeAdapter(Signed)
_PAIRING_CODE = TypeAdapter(PairingCode)
_TICKET_DRAFT: TypeAdapter[TicketDraft] = TypeAdapter(TicketDraft)
_PLAN_DRAFT: TypeAdapter[PlanDraft] = TypeAdapter(PlanDraft)


async def _desk(request: Request) -> Desk:
    desk: Desk = request.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _operator(desk: TheDesk, bearer: Bearer) -> views.OperatorView:
    return authenticate_operator(desk, bearer.credentials if bearer else None)


Operator = Annotated[views.OperatorView, Depends(_operator)]
PendingId = Annotated[int, Path(gt=0, lt=2**53)]
Number = Annotated[int, Query(ge=0, lt=2**63)]
OptionalNumber = Annotated[int | None, Query(ge=0, lt=2**63)]
Words = Annotated[str, Query(max_length=200)]
LongText = Annotated[str, Query(max_length=2000)]  # a pasted link, or a venue's cursor
InstrumentId = Annotated[int, Field(gt=0, lt=2**53)]
InstrumentIds = Annotated[list[InstrumentId], Query(alias="id", max_length=MOST_AT_ONCE)]

without_token = APIRouter()
with_token = APIRouter(prefix="/api/v1", dependencies=[Depends(_operator)])


@without_token.get("/healthz")
async def health(desk: TheDesk) -> Response:
    """With no token, it names only the kind of trouble that the store has."""
    body = _health(desk).model_dump()
    if (failure := desk.store.failure) is None:
        return JSONResponse(body)
    trouble = failure.trouble.name.lower()
    refusal = Refusal(
        failure.code, f"The store cannot be written: {trouble}.", hint=failure.hint, store=trouble
    )
    return JSONResponse(body | refusal.problem().model_dump(), failure.code.status)


def _health(desk: Desk) -> views.Health:
    return views.Health(version=VERSION, server_id=desk.server_id, now_ns=desk.clock())


@without_token.post("/api/v1/recover")
async def recover(desk: TheDesk, request: Request) -> Outcome:
    return await actions.recover(desk, await _parse(_SIGNED, request))


@with_token.get("/metrics")
async def metrics(desk: TheDesk) -> Response:
    return Response(exposition(await or_none(get_overview(desk))), media_type=CONTENT_TYPE_LATEST)


@with_token.post("/actions")
async def act(desk: TheDesk, operator: Operator, request: Request, in_steps: bool = False) -> Step:
    work = actions.act(desk, operator, read_action(await request.body()))
    long_actions: LongActions = request.state.long_actions
    return await long_actions.begin(work) if in_steps else Step(**dict(await work))


@with_token.get("/actions/{action_id}")
async def follow_action(request: Request, action_id: str) -> Step:
    long_actions: LongActions = request.state.long_actions
    return await long_actions.follow(action_id)


@with_token.post("/signed-actions")
async def act_signed(desk: TheDesk, operator: Operator, request: Request, in_steps: bool = False) -> Step:
    work = actions.act_signed(desk, operator, await _parse(_SIGNED, request))
    long_actions: LongActions = request.state.long_actions
    return await long_actions.begin(work) if in_steps else Step(**dict(await work))


@with_token.post("/tickets")
async def draft_ticket(desk: TheDesk, operator: Operator, request: Request) -> Ticket:
    return await actions.show_ticket(desk, operator, await _parse(_TICKET_DRAFT, request))


@with_token.post("/plans")
async def plan(desk: TheDesk, operator: Operator, request: Request) -> Plan:
    return await actions.show_plan(desk, operator, await _parse(_PLAN_DRAFT, request))


@with_token.get("/session")
async def session(desk: TheDesk, operator: Operator) -> views.Session:
    return views.Session(**dict(_health(desk)), operator=operator, head=desk.events.head)


@with_token.get("/overview")
async def overview(desk: TheDesk, most: Annotated[int | None, Query(ge=0, le=500)] = None) -> views.Overview:
    return await get_overview(desk, most)


@with_token.get("/requests/{pending_id}")
async def story(desk: TheDesk, pending_id: PendingId) -> views.Story:
    return await get_story(desk, pending_id)


@with_token.get("/requests/{pending_id}/ticket")
async def ticket(desk: TheDesk, pending_id: PendingId, changes: Annotated[Changes, Query()]) -> Ticket:
    return await get_ticket(desk, pending_id, changes)


@with_token.get("/journal")
async def journal(
    desk: TheDesk,
    kind: Annotated[list[str], Query(default_factory=list, max_length=50)],
    after: OptionalNumber = None,
    before: OptionalNumber = None,
    search: Words = "",
    oldest_first: bool = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> views.JournalPage:
    return await history.get_journal(
        desk, after=after, before=before, search=search, kinds=kind, oldest_first=oldest_first, limit=limit
    )


@with_token.get("/journal/counts")
async def journal_counts(desk: TheDesk, after: Number = 0) -> dict[str, int]:
    return await history.count_entries(desk, after)


@with_token.get("/accounts/{account}/equity")
async def equity(desk: TheDesk, account: str) -> list[views.Point]:
    return await history.get_equity(desk, account)


@with_token.get("/markets")
async def markets(
    desk: TheDesk, account: Words = "", query: LongText = "", cursor: LongText = ""
) -> MarketPage:
    return await browsing.search(desk, account or None, query, cursor or None)


@with_token.get("/markets/resolve")
async def resolve(desk: TheDesk, typed: LongText, account: Words = "") -> MarketView:
    found = await resolve_market(desk, typed, account or None)
    return browsing.market_view(found.account, found.instrument, found.account.last_market(found.ref))


@with_token.get("/markets/described")
async def described(desk: TheDesk, ids: InstrumentIds) -> list[MarketView]:
    return await browsing.describe(desk, ids)


@with_token.get("/markets/quotes")
async def quotes(desk: TheDesk, ids: InstrumentIds) -> dict[int, QuoteView]:
    return await browsing.quotes(desk, ids)


@with_token.get("/markets/{instrument_id}")
async def market(desk: TheDesk, instrument_id: InstrumentId) -> MarketDetail:
    return await detail.get_detail(desk, instrument_id)


@with_token.get("/markets/{instrument_id}/chart")
async def chart(desk: TheDesk, instrument_id: InstrumentId, span: ChartSpan) -> Chart:
    return await detail.get_chart(desk, instrument_id, span)


@with_token.get("/operators")
async def operators(desk: TheDesk) -> list[views.OperatorView]:
    return await list_operators(desk)


@with_token.get("/phones")
async def list_phones(desk: TheDesk) -> list[PhoneView]:
    return await phones.list_phones(desk)


@with_token.post("/phones/link")
async def pairing_link(desk: TheDesk, operator: Operator) -> PairingLink:
    return phones.start_pairing(desk, operator)


@with_token.post("/phones/offer")
async def offered_passkey(desk: TheDesk, operator: Operator, request: Request) -> Offer:
    return phones.find_offer(desk, operator, (await _parse(_PAIRING_CODE, request)).code)


@with_token.get("/report")
async def report(desk: TheDesk, since_ns: Number, until_ns: Number) -> list[views.ReportRow]:
    return await history.get_report(desk, since_ns, until_ns)


@with_token.get("/report/markets")
async def report_by_market(desk: TheDesk, since_ns: Number, until_ns: Number) -> list[MarketRow]:
    return await history.get_report_by_market(desk, since_ns, until_ns)


@with_token.get("/report/trades")
async def report_by_trade(desk: TheDesk, since_ns: Number, until_ns: Number) -> list[TradeRow]:
    return await history.get_report_by_trade(desk, since_ns, until_ns)


@with_token.get("/scoreboard")
async def scoreboard(desk: TheDesk, since_ns: Annotated[int, Query(ge=0, lt=2**62)] = 0) -> Scoreboard:
    return await get_scoreboard(desk, since_ns)


@with_token.get("/events")
async def events(desk: TheDesk, operator: Operator, after: Number = 0) -> Response:
    async def stream() -> AsyncIterator[dict[str, str]]:
        async for item in history.follow(desk, after):
            if operator not in desk.principals.operators.values():  # revoked or recovered meanwhile
                return
            yield {"event": "entry" if isinstance(item, Entry) else "pulse", "data": item.model_dump_json()}

    return EventSourceResponse(stream(), ping=0)


def operator_api(desk: Desk) -> ASGIApp:
    long_actions = LongActions()

    async def with_desk(scope: Scope, receive: Receive, send: Send) -> None:
        state = Request(scope).state
        state.desk, state.long_actions = desk, long_actions
        await _api()(scope, receive, send)

    return with_desk


@cache
def _api() -> FastAPI:
    api = FastAPI(openapi_url=None, redirect_slashes=False)
    api.include_router(without_token)
    api.include_router(with_token)
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _answer_failure)
    return api


async def _parse(shape: TypeAdapter[T], request: Request) -> T:
    """Not FastAPI's own parsing, which would read a body before it checks the token."""
    try:
        return shape.validate_json(await request.body())
    except ValidationError as error:
        raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors())) from None


async def _answer_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors()))
    elif isinstance(error, HTTPException):
        error = Refusal(Code.NOT_FOUND, "There is no such route.", hint="Agents connect to /mcp.")
    return problem_response(error, request.url.path)
