"""What each MCP client needs pasted in, to reach Signoff as one agent."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import JsonValue

from signoff_console.cli.frameworks import FRAMEWORKS
from signoff_shared.network import WAIT_HEADER, is_loopback

ClientName = Literal[
    "stdio", "claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini", "python",
    "openai-agents", "pydantic-ai", "langchain", "google-adk",
]  # fmt: skip
_WAIT_S = "50"

_INSTRUCTIONS: dict[str, str] = {
    "stdio": "Add this to your MCP client's configuration (--client prints other forms):",
    "claude-desktop": "Add this to claude_desktop_config.json (Settings, Developer, Edit Config), "
    "then quit and restart Claude:",
    "claude-code": "Run this in the folder where you use Claude Code:",
    "cursor": "Add this to ~/.cursor/mcp.json:",
    "vscode": 'Run "MCP: Open User Configuration" in VS Code, and add this:',
    "codex": "Add this to ~/.codex/config.toml:",
    "gemini": "Add this to ~/.gemini/settings.json:",
    "python": "Install the client with `pip install 'mcp>=2.4'`, and run this:",
    **{name: framework.instruction for name, framework in FRAMEWORKS.items()},
}
_UNGUARDED = (
    "Over plain HTTP, this client gives its token to whatever holds the port while the server is down."
)

_PYTHON_BY_STDIO = """\
import asyncio

from mcp import Client, StdioServerParameters

BRIDGE = {bridge}


async def main():
    async with Client(StdioServerParameters(**BRIDGE)) as signoff:
        limits = await signoff.call_tool("get_limits", {{}})
        print(limits.structured_content)


asyncio.run(main())"""

_PYTHON_BY_HTTP = """\
import asyncio
import ssl

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL = {url}
HEADERS = {headers}
TLS = ssl.create_default_context()


async def main():
    async with (
        httpx2.AsyncClient(headers=HEADERS, timeout=60, verify=TLS, trust_env={may_use_proxy}) as http,
        Client(streamable_http_client(URL, http_client=http)) as signoff,
    ):
        limits = await signoff.call_tool("get_limits", {{}})
        print(limits.structured_content)


asyncio.run(main())"""


@dataclass(frozen=True)
class Setup:
    instruction: str
    config: JsonValue  # an object where the client reads JSON, else text

    @property
    def text(self) -> str:
        return self.config if isinstance(self.config, str) else json.dumps(self.config, indent=2)


def signoff_path() -> str:
    """Absolute, since a desktop application does not have the shell's PATH."""
    folders = (sysconfig.get_path("scripts"), str(Path(sys.argv[0]).parent))
    found = shutil.which("signoff", path=os.pathsep.join(folders)) or shutil.which("signoff")
    return str(Path(found).absolute()) if found else "signoff"


def setup_for(client: ClientName, server_url: str, token: str, toolset: str, *, http: bool = False) -> Setup:
    """Without TLS only the bridge knows its server before it sends the token, so that is the form given."""
    instruction, has_tls = _INSTRUCTIONS[client], server_url.startswith("https:")
    # The plain toolset keeps its waits short, unless a client is known to allow a call a minute.
    is_patient = toolset == "plain" and client != "stdio"
    if not (http or (has_tls and client not in ("stdio", "claude-desktop"))):
        env = {"SIGNOFF_URL": server_url, "SIGNOFF_TOKEN": token}
        return Setup(instruction, _by_stdio(client, env | {"SIGNOFF_WAIT_S": _WAIT_S} if is_patient else env))
    if not has_tls:
        instruction = f"{_UNGUARDED} {instruction}"
    headers = {"Authorization": f"Bearer {token}"} | ({WAIT_HEADER: _WAIT_S} if is_patient else {})
    return Setup(instruction, _by_http(client, f"{server_url}/mcp", headers))


def _by_stdio(client: ClientName, env: dict[str, str]) -> JsonValue:
    command = signoff_path()
    bridge: dict[str, Any] = {"command": command, "args": ["mcp"], "env": env}
    match client:
        case "stdio" | "claude-desktop" | "cursor" | "gemini":
            return {"mcpServers": {"signoff": bridge}}
        case "claude-code":
            # --env takes any number of values, so it has to follow the name.
            flags = [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
            return shlex.join(["claude", "mcp", "add", "signoff", *flags, "--", command, "mcp"])
        case "vscode":
            return {"servers": {"signoff": {"type": "stdio", **bridge}}}
        case "codex":
            pairs = ", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())
            path = json.dumps(command, ensure_ascii=False)
            return f'[mcp_servers.signoff]\ncommand = {path}\nargs = ["mcp"]\nenv = {{ {pairs} }}'
        case "python":
            return _PYTHON_BY_STDIO.format(bridge=json.dumps(bridge, indent=4))
        case _:
            return FRAMEWORKS[client].script(bridge, http=False)


def _by_http(client: ClientName, url: str, sent: dict[str, str]) -> JsonValue:
    headers: JsonValue = {**sent}
    match client:
        case "claude-code":
            # --header takes any number of values, so it has to follow the name and the address.
            command = ["claude", "mcp", "add", "--transport", "http", "signoff", url]
            flags = [word for name, value in sent.items() for word in ("--header", f"{name}: {value}")]
            return shlex.join([*command, *flags])
        case "vscode":
            return {"servers": {"signoff": {"type": "http", "url": url, "headers": headers}}}
        case "codex":
            pairs = ", ".join(f"{name} = {json.dumps(value)}" for name, value in sent.items())
            return f"[mcp_servers.signoff]\nurl = {json.dumps(url)}\nhttp_headers = {{ {pairs} }}"
        case "gemini":
            return {"mcpServers": {"signoff": {"httpUrl": url, "headers": headers}}}
        case "python":
            may_use_proxy = url.startswith("https:") and not is_loopback(urlsplit(url).hostname or "")
            return _PYTHON_BY_HTTP.format(
                url=json.dumps(url), headers=json.dumps(headers), may_use_proxy=may_use_proxy
            )
        case _ if client in FRAMEWORKS:
            return FRAMEWORKS[client].script({"url": url, "headers": headers}, http=True)
        case _:
            return {"mcpServers": {"signoff": {"url": url, "headers": headers}}}
