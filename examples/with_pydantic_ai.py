"""An agent in Pydantic AI asks for an order. It needs SIGNOFF_TOKEN and OPENAI_API_KEY."""

import asyncio
import os

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

TASK = "Buy $20 of the Fed cut. Wait for the decision, and tell me what came of it."
SIGNOFF = {
    "command": "signoff",
    "args": ["mcp"],
    "env": {name: value for name, value in os.environ.items() if name.startswith("SIGNOFF_")},
}


async def main():
    signoff = MCPToolset(StdioTransport(**SIGNOFF), max_retries=5)  # each refusal counts as a retry
    result = await Agent("openai:gpt-5", toolsets=[signoff]).run(TASK)
    print(result.output)


asyncio.run(main())
