"""Carry an agent's MCP calls to the server's `/mcp`, each at most once.

It uses the standard library's HTTP client, which starts fast and follows no proxy or redirect. A connection
carries a call only once the server has proved itself on it, by TLS or by a greeting, and is never reopened.
"""

import json
import os
import select
import time
from base64 import b64encode
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import urlsplit

from signoff_shared import greeting
from signoff_shared.codes import Code
from signoff_shared.network import WAIT_HEADER, BadVariable, is_loopback, tls_context

Json = dict[str, Any]

CONNECT_TIMEOUT_S = 3
REPLY_TIMEOUT_S = 58  # longer than a tool may wait, and shorter than a client's own minute
KEEP_ALIVE_S = 60  # the server keeps a connection for longer, so that none is used as it closes

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


class Failure(Exception):
    """A call got no MCP answer. `problem` has the shape of every other Signoff error."""

    def __init__(self, problem: Json) -> None:
        super().__init__(f"{problem['error']} {problem['hint']}")
        self.problem = problem
        self.is_outage = problem["code"] in (Code.SERVER_UNREACHABLE, Code.REPLY_LOST)

    @classmethod
    def of(cls, code: Code, cause: str | None = None, hint: str | None = None) -> "Failure":
        return cls(
            {
                "error": cause or code.meaning,
                "code": code.value,
                "status": code.status,
                "details": {},
                "correlation_id": os.urandom(8).hex(),
                "hint": hint or code.action,
            }
        )


class _Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url, self._token = url, token
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must be like http://127.0.0.1:7447")
        if parts.scheme == "http" and token and not is_loopback(parts.hostname):
            raise ValueError("a token goes to another machine only over https")
        self._root = parts.path
        self._visitor = greeting.Visitor(token) if token and parts.scheme == "http" else None
        self._http = (
            HTTPSConnection(parts.hostname, parts.port or 443, context=tls_context(url))
            if parts.scheme == "https"
            else HTTPConnection(parts.hostname, parts.port or 80)
        )
        self._http.timeout = CONNECT_TIMEOUT_S
        self._http.auto_open = False  # a new connection might be to another program
        self._used_at = time.monotonic()

    def open(self) -> None:
        self._http.connect()
        self._http.sock.settimeout(REPLY_TIMEOUT_S)
        if self._visitor:
            headers = {greeting.HEADER: self._visitor.challenge}
            self._http.request("GET", self._root + greeting.PATH, headers=headers)
            with self._http.getresponse() as response:
                self._visitor.check(self.url, response.status, response.getheader(greeting.HEADER, ""))
                response.read()
            if response.will_close:
                raise ConnectionError("it closed the connection after its greeting")

    def post(self, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        if self._visitor:
            _, headers["Authorization"], body = self._visitor.prepare("POST", "/mcp", body)
        elif self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        self._http.request("POST", f"{self._root}/mcp", body, headers)
        response = self._http.getresponse()
        reply = response.status, response.read()
        self._used_at = time.monotonic()
        return reply

    @property
    def is_usable(self) -> bool:
        """An idle connection has something to read only once the other end has closed it."""
        is_kept = self._http.sock and time.monotonic() - self._used_at < KEEP_ALIVE_S
        return bool(is_kept) and not select.select([self._http.sock], [], [], 0)[0]

    def close(self) -> None:
        self._http.close()


class Server:
    """Any number of threads may ask at once. `find_url` is asked each time: a restart may change the port."""

    def __init__(self, find_url: Callable[[], str], token: str, wait_s: str = "") -> None:
        self._find_url, self._token, self._wait_s = find_url, token, wait_s
        self._idle: deque[_Connection] = deque(maxlen=8)
        self.agreed_version: str | None = None

    def ask(self, request: Json) -> Json:
        """Send a request, once."""
        if not (self._token.isascii() and self._token.isprintable()):
            raise Failure.of(Code.CREDENTIAL_INVALID, "SIGNOFF_TOKEN holds characters that no token has.")
        connection = self._connection()
        try:
            status, body = connection.post(json.dumps(request).encode(), self._headers(request))
        except (OSError, HTTPException):
            connection.close()
            raise Failure.of(Code.REPLY_LOST) from None
        self._idle.append(connection)
        return _read_reply(connection.url, status, body)

    def _connection(self) -> _Connection:
        try:
            url = self._find_url()
            if kept := self._kept_connection(url):
                return kept
            connection = _Connection(url, self._token)
        except BadVariable as error:
            hint = "Ask the user to correct that variable in this client's MCP settings."
            raise Failure.of(Code.BAD_SETUP, f"{error}.", hint) from None
        except (OSError, ValueError, HTTPException) as error:
            cause = f"The Signoff server's address cannot be used: {error}."
            hint = "Ask the user to correct SIGNOFF_URL or SIGNOFF_HOME in this client's MCP settings."
            raise Failure.of(Code.BAD_SETUP, cause, hint) from None
        try:
            connection.open()
        except (greeting.Unproven, OSError, UnicodeError, HTTPException) as error:
            connection.close()
            raise _not_opened(url, error) from None
        return connection

    def _kept_connection(self, url: str) -> _Connection | None:
        with suppress(IndexError):
            while connection := self._idle.pop():
                if connection.url == url and connection.is_usable:
                    return connection
                connection.close()
        return None

    def _headers(self, request: Json) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self._wait_s:
            headers[WAIT_HEADER] = _header_value(self._wait_s)
        if version := own_version(request):
            params = request["params"]
            mirrored = {
                "MCP-Protocol-Version": version,
                "Mcp-Method": request["method"],
                "Mcp-Name": params.get("name", params.get("uri")),
            }
            headers |= {key: _header_value(text) for key, text in mirrored.items() if isinstance(text, str)}
        elif self.agreed_version and request["method"] != "initialize":
            headers["MCP-Protocol-Version"] = self.agreed_version
        return headers


def _not_opened(url: str, error: Exception) -> Failure:
    if isinstance(error, greeting.Unproven):
        return Failure.of(error.code, error.cause, error.hint)
    why = error if isinstance(error, OSError) else type(error).__name__  # the others quote what was received
    hint = "Ask the user to start it with `signoff` or `signoff serve`, then try again."
    if isinstance(error, SSLCertVerificationError):
        hint = "Ask the user to set SSL_CERT_FILE to the server's certificate, in the MCP settings."
    cause = f"No Signoff server answers at {url} ({why}). Nothing was sent."
    return Failure.of(Code.SERVER_UNREACHABLE, cause, hint)


def own_version(request: Json) -> object:
    """From revision 2026-07-28 there is no handshake, and each request names its revision."""
    meta = request["params"].get("_meta")
    return meta.get(_VERSION_KEY) if isinstance(meta, dict) else None


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def _read_reply(url: str, status: int, body: bytes) -> Json:
    with suppress(ValueError):
        match json.loads(body):
            case {"jsonrpc": "2.0"} as reply:
                return dict(reply)
            case {"error": str(), "code": str(), "hint": str()} as problem:
                raise Failure(dict(problem))
    if not 300 <= status < 500:  # a gateway, say, may have passed the call on
        raise Failure.of(Code.REPLY_LOST)
    cause = f"What answers at {url} (HTTP {status}) is not a Signoff server."
    raise Failure.of(
        Code.SERVER_UNREACHABLE, cause, "Ask the user to check SIGNOFF_URL and `signoff status`."
    )
