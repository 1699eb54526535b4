"""An agent in LangChain asks for an order. It needs SIGNOFF_TOKEN and OPENAI_API_KEY."""

import asyncio
import os

from fastmcp.client.transports import StdioTransport
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter

TASK = "Buy $20 of the Fed cut. Wait for the decision, and tell me what came of it."
SIGNOFF = {
    "command": "signoff",
    "args": ["mcp"],
    "env": {name: value for name, value in os.environ.items() if name.startswith("SIGNOFF_")},
}


async def main():
    async with MCPAdapter(StdioTransport(**SIGNOFF)) as signoff:
        agent = create_agent("openai:gpt-5", await signoff.list_tools())
        result = await agent.ainvoke({"messages": [("user", TASK)]})
    print(result["messages"][-1].text)


asyncio.run(main())
