"""What every request passes first: the Host and Origin check, the greeting, and caps on its body."""

import logging
import re
import secrets
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import accumulate
from urllib.parse import SplitResult, urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff_server.api.greeter import Greeter
from signoff_server.api.reasons import with_shorter_reason
from signoff_shared import greeting
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip

log = logging.getLogger(__name__)

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MOST_BODY_BYTES = 256 * 1024
MOST_NESTING = 32
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_DEPTH_STEPS = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}


def problem_response(error: Exception, path: str) -> Response:
    """A failure, under an id that finds it in the log. An unexpected one's text stays in the log."""
    correlation_id = secrets.token_hex(8)
    hint = f"Check `signoff status` before you repeat it. The server's log has it as {correlation_id}."
    refusal = error if isinstance(error, Refusal) else Refusal(Code.INTERNAL_ERROR, hint=hint)
    fields = {"correlation_id": correlation_id, "call": clip(path, 60), "code": refusal.code}
    level, cause = (logging.INFO, None) if refusal is error else (logging.ERROR, error)
    log.log(level, "%(correlation_id)s: %(call)s: %(code)s", fields, extra=fields, exc_info=cause)
    body = refusal.problem(correlation_id).model_dump_json()
    return Response(body, refusal.code.status, media_type="application/json")


class Guard:
    """A web page can make a browser call loopback, but not under a Host and an Origin that are ours.

    An Origin's port is compared with the Host's, and not with our own, which an SSH tunnel changes.
    """

    def __init__(
        self, app: ASGIApp, names: Sequence[str], agent_hosts: Sequence[str], greeter: Greeter
    ) -> None:
        self._app, self._agent_hosts, self._greeter = app, agent_hosts, greeter
        self._names = [name.lower() for name in (*LOOPBACK_NAMES, *names)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            request = Request(scope, receive)
            request.state.is_relayed = self._check_names(request.headers, scope["path"])
            if scope["path"] == greeting.PATH:
                return await self._greeter.greet(request)(scope, receive, send)
            request.state.body, send = self._greeter.unmask(scope, await read_body(request), send)
            _check_nesting(request.state.body)
            request.state.hang_up = receive  # with the body read, that is all that can still come
            unread: list[Message] = [{"type": "http.request", "body": request.state.body}]
        except Refusal as refusal:
            return await problem_response(refusal, scope["path"])(scope, receive, send)
        except ClientDisconnect:
            return None

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

    def _check_names(self, headers: Headers, path: str) -> bool:
        """Whether it came by one of `agent_hosts`: from a container or a tunnel, though through loopback."""
        try:
            host = urlsplit(f"//{headers.get('host', '')}")
            origins = [urlsplit(origin) for origin in headers.getlist("origin")]
            is_ours = all(self._is_our_name(each.hostname or "") for each in (host, *origins)) and all(
                _port(origin, origin.scheme) == _port(host, origin.scheme) for origin in origins
            )
        except ValueError:
            raise Refusal(Code.FORBIDDEN_HOST) from None
        if is_ours:
            return False
        name = host.hostname
        if origins or not name or path.rstrip("/") != "/mcp":
            raise Refusal(Code.FORBIDDEN_HOST)
        if any(fnmatchcase(name, allowed) for allowed in self._agent_hosts):
            return True
        raise Refusal(
            Code.FORBIDDEN_HOST,
            f"This server does not answer to the name {clip(name, 100)}.",
            hint=f'To allow it, the operator puts agent_hosts = ["{clip(name, 100)}"] at the top of '
            "config.toml, and restarts the server.",
        )

    def _is_our_name(self, name: str) -> bool:
        return any(fnmatchcase(name, ours) for ours in self._names)


def _port(address: SplitResult, scheme: str) -> int:
    return address.port or (443 if scheme == "https" else 80)


async def read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES and request.scope["path"] == "/api/v1/actions":
            body = with_shorter_reason(body)
        if len(body) > MOST_BODY_BYTES:
            raise Refusal(
                Code.TOO_LARGE, f"A message may hold {MOST_BODY_BYTES:,} bytes.", cap=MOST_BODY_BYTES
            )
    return body


def _check_nesting(body: bytes) -> None:
    if body.count(b"[") + body.count(b"{") <= MOST_NESTING:
        return
    steps = (_DEPTH_STEPS.get(token[0], 0) for token in _STRING_OR_BRACKET.finditer(body))
    if any(depth > MOST_NESTING for depth in accumulate(steps)):
        raise Refusal(Code.TOO_LARGE, f"A message may nest {MOST_NESTING} levels deep.", cap=MOST_NESTING)
