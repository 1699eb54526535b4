"""The MCP connection. It opens when first needed and after a failure, and never repeats a call."""

import asyncio
import json
import os
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CallToolResult, Implementation, TextContent
from pydantic import BaseModel, ValidationError
from socksio import SOCKSError

from signoff_server.venues.remote.lenient import Listed
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import pages
from signoff_server.venues.sphinx.replies import Failure
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.http import client_options, why_no_answer
from signoff_shared.text import clip

T = TypeVar("T")
Reply = TypeVar("Reply", bound=BaseModel)

OPEN_WAITS_S, READ_WAITS_S = 25, 6
_MOST_PAGES = 100
_READ_CODES = {400: Code.INVALID_ARGUMENT, 404: Code.NOT_FOUND}


class NoAnswer(Refusal):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__(Code.VENUE_UNAVAILABLE, cause)
        self.may_have_arrived = may_have_arrived


class Unreadable(NoAnswer):
    """Sphinx answered, in a form that Signoff does not know."""


class Declined(Refusal):
    """Sphinx answered with its own error."""

    def __init__(self, failure: Failure, cause: str) -> None:
        super().__init__(_READ_CODES.get(failure.status or 0, Code.VENUE_UNAVAILABLE), cause)
        self.failure = failure


@dataclass
class _Session:
    client: Client | None = None
    tools: set[str] = field(default_factory=set)
    problem: str = "it was closed"
    calls: int = 0
    is_spent: bool = False
    opened: asyncio.Event = field(default_factory=asyncio.Event)  # or failed to
    may_close: asyncio.Event = field(default_factory=asyncio.Event)


class Link:
    def __init__(self, settings: SphinxSettings, credential: str | None, home: Path) -> None:
        self.throttle = Throttle(settings.requests_per_s, 2 * settings.requests_per_s)
        self._settings, self._credential, self._home = settings, credential, home
        self._session: _Session | None = None
        self._holders: dict[asyncio.Task[None], _Session] = {}
        self._is_closed = False

    async def tools(self) -> set[str]:
        return (await self._open())[0].tools

    async def read(self, kind: type[Reply], tool: str, *, urgent: bool = False, **arguments: Any) -> Reply:
        await self.throttle.take(urgent=urgent)
        return await self.call(kind, tool, arguments, READ_WAITS_S)

    async def read_pages(self, kind: type[Listed[T]], tool: str, **arguments: Any) -> list[Listed[T]]:
        """Sphinx's lists come whole. One that has a `next_cursor` all the same is followed to its end."""

        def read(cursor: str | None) -> Awaitable[Listed[T]]:
            return self.read(kind, tool, cursor=cursor, **arguments)

        found = pages(f"Sphinx's {tool}", read, lambda page: page.cursor, _MOST_PAGES)
        return [page async for page in found]

    async def call(self, kind: type[Reply], tool: str, arguments: dict[str, Any], waits_s: float) -> Reply:
        """Once, and without waiting for the throttle. It raises `Declined` or `NoAnswer`."""
        session, client = await self._open()
        session.calls += 1
        try:
            given = {name: value for name, value in arguments.items() if value is not None}
            async with asyncio.timeout(waits_s):
                result = await client.session.call_tool(tool, given)  # `Client.call_tool` may try again
        except Exception as error:
            session.is_spent = True
            cause = f"Sphinx's MCP server did not answer {tool} ({self._describe(error)})."
            raise NoAnswer(cause, may_have_arrived=not _never_left(error)) from None
        finally:
            session.calls -= 1
            if session.is_spent and not session.calls:  # not sooner, or an order's reply could be lost
                session.may_close.set()
        return self._parse(kind, tool, result)

    def quote(self, text: object) -> str:
        """Sphinx's own words, short and without the credential, which it may have echoed."""
        return clip(str(text).replace(self._credential, "[secret]") if self._credential else str(text), 300)

    async def close(self) -> None:
        self._is_closed = True
        for holder, session in self._holders.items():
            session.may_close.set()
            if not session.opened.is_set():
                holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)

    async def _open(self) -> tuple[_Session, Client]:
        if self._is_closed:
            raise NoAnswer("The connection to Sphinx has been closed.", may_have_arrived=False)
        if self._session is None or self._session.is_spent:
            self._session = _Session()
            holder = asyncio.create_task(self._hold(self._session))
            self._holders[holder] = self._session
            holder.add_done_callback(self._holders.pop)
        session = self._session
        await session.opened.wait()
        if session.client is None:
            cause = f"Sphinx's MCP server could not be reached ({session.problem})."
            raise NoAnswer(cause, may_have_arrived=False)
        return session, session.client

    async def _hold(self, session: _Session) -> None:
        """In a task of its own, since the MCP library must be left where it was entered."""
        try:
            async with asyncio.timeout(OPEN_WAITS_S) as opening, AsyncExitStack() as stack:
                client = await stack.enter_async_context(await self._client(stack))
                session.tools = {tool.name for tool in (await client.list_tools()).tools}
                opening.reschedule(None)
                session.client = client
                session.opened.set()
                await session.may_close.wait()
        except Exception as error:
            session.problem = self._describe(error)
        finally:
            session.client, session.is_spent = None, True
            session.opened.set()

    async def _client(self, stack: AsyncExitStack) -> Client:
        settings, credential = self._settings, self._credential
        if settings.command:
            # It gets a few harmless variables and its own credential, and so no other venue's key.
            name = settings.credential_passed_as
            server = StdioServerParameters(
                command=settings.command[0],
                args=settings.command[1:],
                env={name: credential} if name and credential else None,
                cwd=self._home,
            )
            unlogged = stack.enter_context(Path(os.devnull).open("w"))  # noqa: ASYNC230, SIM115
            transport = stdio_client(server, errlog=unlogged)  # what it prints may hold the credential
        else:
            url = str(settings.base_url)
            http = httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {credential}"},
                timeout=httpx2.Timeout(None, connect=4),
                **client_options(url),
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
        us = Implementation(name="signoff", version=VERSION)
        return Client(transport, client_info=us, validate_tool_results=False, cache=None)

    def _parse(self, kind: type[Reply], tool: str, result: CallToolResult) -> Reply:
        """From the text, where no number has been through a float."""
        text = next((block.text for block in result.content if isinstance(block, TextContent)), "")
        try:
            body = json.loads(text, parse_float=Decimal)
            if not result.is_error:
                return kind.model_validate(body)
            failure = Failure.model_validate(body)
        except ValueError as error:
            why = explain_invalid(error.errors()) if isinstance(error, ValidationError) else "It is not JSON."
            cause = f"Sphinx's answer to {tool} could not be read: {text if result.is_error else why}"
            is_odd = isinstance(error, ValidationError) and not result.is_error
            raise (Unreadable if is_odd else NoAnswer)(self.quote(cause), may_have_arrived=True) from None
        raise Declined(failure, self.quote(f"Sphinx refused {tool} ({failure.code}): {failure.error}"))

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if any(isinstance(each, httpx2.TransportError | SOCKSError) for each in (error, error.__cause__)):
            return why_no_answer(str(self._settings.base_url), error)
        words = error.strerror if isinstance(error, OSError) else str(error)
        return self.quote(words or type(error).__name__)


def _never_left(error: Exception) -> bool:
    """A GET that cannot connect is a try at picking up the reply to a call that did leave."""
    cause = error.__cause__
    return isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and cause.request.method == "POST"
