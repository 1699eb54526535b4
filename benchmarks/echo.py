"""The yardstick: a bare MCP server, set up like Signoff's, whose one tool returns its arguments."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from hashlib import sha256
from types import SimpleNamespace

import mcp_types as mcp
import uvicorn
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response

from signoff_shared import greeting

TOKEN = "none"


@contextmanager
def echo_server():
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield SimpleNamespace(url=process.stdout.readline().strip(), pid=process.pid)
        finally:
            process.kill()


async def _list_tools(*_):
    return mcp.ListToolsResult(tools=[mcp.Tool(name="echo", input_schema={"type": "object"})])


async def _echo(_, call):
    text = mcp.TextContent(text=json.dumps(call.arguments))
    return mcp.CallToolResult(content=[text], structured_content=call.arguments)


def _greet(scope):
    """The bridge talks only to a server that answers its challenge."""
    challenge = Headers(scope=scope)[greeting.HEADER]
    answer = greeting.Greeting.of(sha256(TOKEN.encode()).hexdigest(), challenge, "echo").answer
    return Response(status_code=204, headers={greeting.HEADER: answer})


async def _serve():
    server = Server(
        "echo", on_list_tools=_list_tools, on_call_tool=_echo, get_tool_input_schema=lambda _: None
    )
    manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)

    async def app(scope, receive, send):
        handle = _greet(scope) if scope["path"] == greeting.PATH else manager.handle_request
        await handle(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, interface="asgi3", lifespan="off", log_config=None, timeout_keep_alive=75)
    async with manager.run():
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    asyncio.run(_serve())
