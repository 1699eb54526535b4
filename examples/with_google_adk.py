"""An agent in Google's ADK asks for an order. It needs SIGNOFF_TOKEN and GOOGLE_API_KEY."""

import asyncio
import os

from google.adk import Agent
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from mcp import StdioServerParameters

TASK = "Buy $20 of the Fed cut. Wait for the decision, and tell me what came of it."
SIGNOFF = {
    "command": "signoff",
    "args": ["mcp"],
    "env": {name: value for name, value in os.environ.items() if name.startswith("SIGNOFF_")},
}


async def main():
    signoff = McpToolset(
        connection_params=StdioConnectionParams(server_params=StdioServerParameters(**SIGNOFF))
    )
    async with InMemoryRunner(Agent(name="trader", tools=[signoff])) as runner:
        await runner.run_debug(TASK)  # it prints the answer


asyncio.run(main())
