"""The official MCP client, connected to the rig, with every answer held to its tool's schema."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from jsonschema import Draft202012Validator
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from signoff_console.bridge import STATUS_TOOL
from tests.support.rig import EVENT

PROBLEM_FIELDS = {"error", "code", "status", "details", "correlation_id", "hint"}


@asynccontextmanager
async def over_http(rig, token, mode="auto", **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    # The rig speaks no TLS, and loading the system's certificates is slow.
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http:
        transport = streamable_http_client(f"{rig.url}/mcp", http_client=http)
        async with Client(transport, mode=mode, validate_tool_results=False) as client:
            yield await Connection.of(rig, client)


class Connection:
    @classmethod
    async def of(cls, rig, client):
        self = cls()
        self.rig, self.client, self.answers = rig, client, []
        self.tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        return self

    async def call(self, name, /, **arguments):
        """The body, and whether it is an error."""
        result = await self.client.call_tool(name, arguments)
        [block] = result.content
        assert json.loads(block.text) == result.structured_content
        if name in self.tools and name != STATUS_TOOL:
            Draft202012Validator(self.tools[name].output_schema).validate(result.structured_content)
        self.answers.append(block.text)
        return result.structured_content, result.is_error

    async def ok(self, name, /, **arguments):
        body, is_error = await self.call(name, **arguments)
        assert not is_error, body
        return body

    async def refused(self, code, name, /, **arguments):
        body, is_error = await self.call(name, **arguments)
        assert is_error, (arguments, body)
        assert body["code"] == code, (arguments, body)
        assert set(body) == PROBLEM_FIELDS
        assert body["error"] and body["hint"] and body["correlation_id"]
        return body

    async def unknown(self, name, /, **arguments):
        """Returns the protocol error's message."""
        with pytest.raises(MCPError) as caught:
            await self.client.call_tool(name, arguments)
        assert (caught.value.code, caught.value.data["code"]) == (-32602, "unknown_tool")
        return caught.value.message

    async def order(self, symbol=EVENT, **changes):
        """The fields of an order. By default it is 10 YES at $0.63, which fills at once."""
        fields = {"side": "yes", "action": "buy", "count": 10, "price_pips": 6300}
        return {"instrument_id": await self.rig.instrument_id(symbol), **fields, **changes}

    async def stage(self, symbol=EVENT, **changes):
        return await self.ok("stage_order", **await self.order(symbol, **changes))

    async def staged(self, symbol=EVENT, **changes):
        """The arguments of place_order."""
        extras = {name: changes.pop(name) for name in ("client_order_id", "rationale") if name in changes}
        token = (await self.stage(symbol, **changes))["confirm_token"]
        return await self.order(symbol, **changes, **extras, confirm_token=token)

    async def place(self, symbol=EVENT, **changes):
        return await self.ok("place_order", **await self.staged(symbol, **changes))


class Connections:
    """Holds each client in a task of its own, since one must be left in the task that entered it."""

    def __init__(self, rig):
        self._rig, self._done, self._holders = rig, asyncio.Event(), []

    async def __call__(self, name="scout", **policy):
        """Add an agent and connect as it."""
        return await self.with_token((await self._rig.add_agent(name, **policy)).token)

    async def with_token(self, token, mode="auto"):
        opened = asyncio.get_running_loop().create_future()

        async def hold():
            async with over_http(self._rig, token, mode) as connection:
                connection.token = token
                opened.set_result(connection)
                await self._done.wait()

        self._holders.append(holder := asyncio.create_task(hold()))
        await asyncio.wait([opened, holder], return_when=asyncio.FIRST_COMPLETED)
        return opened.result() if opened.done() else holder.result()

    async def aclose(self):
        self._done.set()
        await asyncio.gather(*self._holders)


async def approve(rig, placed, count=None):
    return await rig.approve((await rig.operator.story(placed["pending_id"])).request, count)


def pick(body, *names):
    return tuple(body[name] for name in names)
