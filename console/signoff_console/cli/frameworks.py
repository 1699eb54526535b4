"""A working agent in each framework, for `agent add --client` to print."""

import json
from dataclasses import dataclass

from pydantic import JsonValue

_SCRIPT = """\
import asyncio
import sys

{imports}

SIGNOFF = {settings}
TASK = " ".join(sys.argv[1:]) or "Read your trading limits, and sum them up."


async def main():
{main}


asyncio.run(main())"""


@dataclass(frozen=True)
class Framework:
    package: str
    key_variable: str
    imports: str
    main: str
    # The class that connects, and the line of `main` that uses it: by stdio, and by HTTP.
    classes: tuple[str, str]
    connections: tuple[str, str]

    @property
    def instruction(self) -> str:
        return f"Run `pip install '{self.package}'`, set {self.key_variable}, and run this with its task:"

    def script(self, settings: JsonValue, *, http: bool) -> str:
        return _SCRIPT.format(
            imports=self.imports.replace("CLASS", self.classes[http]),
            settings=json.dumps(settings, indent=4, ensure_ascii=False),
            main=self.main.replace("CONNECTION", self.connections[http]),
        )


_FASTMCP_CLASSES = ("StdioTransport", "StreamableHttpTransport")
_FASTMCP_CONNECTIONS = ("StdioTransport(**SIGNOFF)", "StreamableHttpTransport(**SIGNOFF)")

# Where a call would time out after 5 s, it is given a minute, so that a wait for a human takes fewer turns.
FRAMEWORKS: dict[str, Framework] = {
    "openai-agents": Framework(
        "openai-agents",
        "OPENAI_API_KEY",
        "from agents import Agent, Runner\nfrom agents.mcp import CLASS",
        """\
    async with CONNECTION as signoff:
        result = await Runner.run(Agent(name="trader", mcp_servers=[signoff]), TASK, max_turns=50)
    print(result.final_output)""",
        ("MCPServerStdio", "MCPServerStreamableHttp"),
        (
            "MCPServerStdio(SIGNOFF, client_session_timeout_seconds=60)",
            "MCPServerStreamableHttp(SIGNOFF, client_session_timeout_seconds=60)",
        ),
    ),
    "pydantic-ai": Framework(
        "pydantic-ai-slim[mcp,openai]",
        "OPENAI_API_KEY",
        "from fastmcp.client.transports import CLASS\n"
        "from pydantic_ai import Agent\n"
        "from pydantic_ai.mcp import MCPToolset",
        """\
    signoff = MCPToolset(CONNECTION, max_retries=5)  # each refusal counts as a retry
    result = await Agent("openai:gpt-5", toolsets=[signoff]).run(TASK)
    print(result.output)""",
        _FASTMCP_CLASSES,
        _FASTMCP_CONNECTIONS,
    ),
    "langchain": Framework(
        "langchain[mcp,openai]",
        "OPENAI_API_KEY",
        "from fastmcp.client.transports import CLASS\n"
        "from langchain.agents import create_agent\n"
        "from langchain.mcp import MCPAdapter",
        """\
    async with MCPAdapter(CONNECTION) as signoff:
        agent = create_agent("openai:gpt-5", await signoff.list_tools())
        result = await agent.ainvoke({"messages": [("user", TASK)]})
    print(result["messages"][-1].text)""",
        _FASTMCP_CLASSES,
        _FASTMCP_CONNECTIONS,
    ),
    "google-adk": Framework(
        "google-adk[mcp]",
        "GOOGLE_API_KEY",
        "from google.adk import Agent\n"
        "from google.adk.runners import InMemoryRunner\n"
        "from google.adk.tools.mcp_tool import McpToolset, CLASS",
        """\
    signoff = McpToolset(connection_params=CONNECTION)
    async with InMemoryRunner(Agent(name="trader", tools=[signoff])) as runner:
        await runner.run_debug(TASK)  # it prints the answer""",
        ("StdioConnectionParams", "StreamableHTTPConnectionParams"),
        (
            "StdioConnectionParams(server_params=SIGNOFF, timeout=60)",
            "StreamableHTTPConnectionParams(**SIGNOFF, timeout=60)",
        ),
    ),
}
