"""What the page calls. A GET changes nothing, and without a session it tells nothing of the account."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from webauthn import base64url_to_bytes
from webauthn.helpers import bytes_to_base64url

from signoff_server.api.guard import LOOPBACK_NAMES, problem_response, read_body
from signoff_server.desk.admin import actions, phones
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import PairedPhone
from signoff_server.desk.context.push import check_subscription, vapid_public_key
from signoff_server.phone import pairing, screens
from signoff_server.phone.rendering import render
from signoff_server.phone.sessions import Answer, Session, Sessions, take_signed
from signoff_shared.api.actions import AnyAction, Outcome
from signoff_shared.api.phones import PAGE_HEADER, host_of
from signoff_shared.clock import MILLISECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.journal import Head
from signoff_shared.model import Strict

Model = TypeVar("Model", bound=BaseModel)

NEWS_WAIT_S = 2  # the page redraws at least this often, and takes a longer silence for a lost connection
# Not a cookie, which a browser would also send to every other port of the host.
SESSION_HEADER = "Signoff-Session"
_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # under no-referrer, some browsers send an Origin of "null"
    "X-Content-Type-Options": "nosniff",
}


class Asked(Strict):
    action: AnyAction


class ToSign(Asked):
    head: Head  # of the ticket that was shown


class Subscription(Strict):
    endpoint: str
    p256dh: str
    auth: str


@dataclass(frozen=True)
class Visit:
    """One call from a browser."""

    desk: Desk
    sessions: Sessions
    request: Request

    @property
    def token(self) -> str:
        return self.request.headers.get(SESSION_HEADER, "")

    @property
    def session(self) -> Session:
        return self.sessions.find(self.token)

    @property
    def phone(self) -> PairedPhone:
        return self.sessions.phone_of(self.session)

    async def body(self, shape: type[Model]) -> Model:
        try:
            return shape.model_validate_json(await read_body(self.request))
        except ValidationError as error:
            raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors())) from None


async def _visit(request: Request) -> Visit:
    return Visit(request.app.state.desk, request.app.state.sessions, request)


TheVisit = Annotated[Visit, Depends(_visit)]


async def _signed_in(visit: TheVisit) -> None:
    visit.request.state.session = visit.phone  # which also keeps its connection from being dropped for room


public, private = APIRouter(), APIRouter(dependencies=[Depends(_signed_in)])


async def shell(visit: TheVisit) -> Response:
    return HTMLResponse(render("shell.html", origin=phones.phone_settings(visit.desk).url))


def _screen(draw: screens.Screen) -> Callable[[Visit], Awaitable[Response]]:
    async def answer(visit: TheVisit) -> Response:
        asked = {**visit.request.query_params, **visit.request.path_params}
        html = await screens.draw(visit.desk, visit.phone, draw, asked)
        await _signed_in(visit)  # it may have been revoked while a venue was asked
        return HTMLResponse(html)

    return answer


for _path, _draw in screens.BY_PATH.items():
    public.add_api_route(_path, shell)
    private.add_api_route(f"/screens{_path}", _screen(_draw))
public.add_api_route("/pair", shell)


@public.get("/worker.js")
async def worker() -> Response:
    """At the root, since a service worker's scope is its folder."""
    return FileResponse(_STATIC / "worker.js")


@public.post("/pair/options")
async def pairing_options(visit: TheVisit) -> dict[str, Any]:
    return pairing.creation_options(visit.desk, await visit.body(pairing.Link))


@public.post("/pair/offer")
async def offer(visit: TheVisit) -> dict[str, str]:
    made = await visit.body(pairing.Registration)
    passkey = pairing.passkey_of(visit.desk, made)
    device = pairing.device_name(visit.request.headers.get("user-agent", ""))
    code = await phones.offer_passkey(visit.desk, made.secret, device, passkey)
    return {"code": code, "token": visit.sessions.begin(passkey)}


@public.get("/pair/state")
async def pairing_state(visit: TheVisit) -> dict[str, bool]:
    passkey = visit.session.passkey
    is_paired = passkey.credential_id in visit.desk.principals.phones
    if not is_paired and not phones.is_offered(visit.desk, passkey):
        cause = "The pairing was not confirmed at the desk."
        raise Refusal(Code.NOT_FOUND, cause, hint="Run `signoff phone pair` for a new link.")
    return {"is_paired": is_paired}


@public.post("/sign-in/challenge")
async def sign_in_challenge(visit: TheVisit) -> dict[str, str]:
    return {"challenge": bytes_to_base64url(visit.sessions.sign_in_challenge())}


@public.post("/sign-in")
async def sign_in(visit: TheVisit) -> dict[str, str]:
    answer = await visit.body(Answer)
    challenge = base64url_to_bytes(answer.challenge) if len(answer.challenge) % 4 != 1 else b""
    return {"token": visit.sessions.sign_in(challenge, answer)}


@private.post("/sign-out")
async def sign_out(visit: TheVisit) -> None:
    visit.sessions.end(visit.token)


@private.get("/news")
async def news(visit: TheVisit, seq: Annotated[int, Query()] = 0) -> dict[str, int]:
    """It answers once the journal has moved on from `seq`, or after a moment."""
    events = visit.desk.events
    with events.watch() as wakeup:
        if events.head.seq == seq:
            await wakeup.wait(NEWS_WAIT_S)
    await _signed_in(visit)
    return {"seq": events.head.seq, "now_ms": visit.desk.clock() // MILLISECOND_NS}


@private.post("/actions")
async def act(visit: TheVisit) -> Outcome:
    asked = await visit.body(Asked)
    return await actions.act_on_phone(visit.desk, visit.phone, asked.action)


@private.post("/signed-actions/challenge")
async def challenge(visit: TheVisit) -> dict[str, str]:
    asked = await visit.body(ToSign)
    actions.check_phone_may(asked.action)
    to_sign = visit.sessions.ask_to_sign(visit.session, asked.action, asked.head)
    return {"challenge": bytes_to_base64url(to_sign), "credential_id": visit.session.passkey.credential_id}


@private.post("/signed-actions")
async def act_signed(visit: TheVisit) -> Outcome:
    answer = await visit.body(Answer)
    return await actions.act_signed_on_phone(visit.desk, visit.phone, take_signed(visit.session, answer))


@private.get("/push")
async def push_key(visit: TheVisit) -> dict[str, str]:
    return {"key": vapid_public_key(visit.desk.home)}


@private.post("/push")
async def subscribe(visit: TheVisit) -> None:
    given = await visit.body(Subscription)
    check_subscription(given.endpoint, given.p256dh, given.auth)
    await phones.set_push(visit.desk, visit.phone, (given.endpoint, given.p256dh, given.auth))


@private.post("/push/off")
async def unsubscribe(visit: TheVisit) -> None:
    await phones.set_push(visit.desk, visit.phone, None)


def phone_page(desk: Desk) -> ASGIApp:
    page, origin = FastAPI(openapi_url=None, redirect_slashes=False), phones.phone_settings(desk).url
    page.state.desk, page.state.sessions = desk, Sessions(desk)
    page.include_router(public)
    page.include_router(private)
    page.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (Refusal, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        page.add_exception_handler(kind, _answer_failure)
    headers = _HEADERS | {PAGE_HEADER: secrets.token_hex(8)}

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        refusal = _stranger(Request(scope), origin)
        app = problem_response(refusal, scope["path"]) if refusal else page
        await app(scope, receive, send_with_headers)

    return guarded


def _stranger(request: Request, origin: str) -> Refusal | None:
    """A proxy may keep the Host, or put loopback in its place. No header of a proxy's grants anything."""
    if "tailscale-funnel-request" in request.headers:
        cause = "This page is not served to the public internet."
        return Refusal(Code.FORBIDDEN_HOST, cause, hint="Use `tailscale serve`, and not `tailscale funnel`.")
    try:
        is_our_host = urlsplit(f"//{request.headers.get('host', '')}").hostname in (
            host_of(origin),
            *LOOPBACK_NAMES,
        )
    except ValueError:
        is_our_host = False
    if is_our_host and (request.method == "GET" or request.headers.get("origin") == origin):
        return None
    return Refusal(Code.FORBIDDEN_HOST, hint="Open the address that phone.url gives in config.toml.")


async def _answer_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError | ClientDisconnect):
        error = Refusal(Code.INVALID_ARGUMENT, "The call is malformed, or was cut short.")
    elif isinstance(error, HTTPException):
        error = Refusal(Code.NOT_FOUND, "There is no such page.", hint="This port serves only phones.")
    return problem_response(error, request.url.path)
