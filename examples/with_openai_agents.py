"""An agent in the OpenAI Agents SDK asks for an order. It needs SIGNOFF_TOKEN and OPENAI_API_KEY."""

import asyncio
import os

from agents import Agent, Runner
from agents.mcp import MCPServerStdio

TASK = "Buy $20 of the Fed cut. Wait for the decision, and tell me what came of it."
SIGNOFF = {
    "command": "signoff",
    "args": ["mcp"],
    "env": {name: value for name, value in os.environ.items() if name.startswith("SIGNOFF_")},
}


async def main():
    async with MCPServerStdio(SIGNOFF) as signoff:
        agent = Agent(name="trader", mcp_servers=[signoff])
        result = await Runner.run(agent, TASK, max_turns=50)  # each wait for the human takes a turn
    print(result.final_output)


asyncio.run(main())
