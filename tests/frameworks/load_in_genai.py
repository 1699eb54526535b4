"""google-genai offers Gemini every tool that this token sees. It runs in the examples' environment."""

import asyncio
import os

from google import genai
from mcp import ClientSession, StdioServerParameters, stdio_client


async def main():
    bridge = StdioServerParameters(command="signoff", args=["mcp"], env=dict(os.environ))
    async with stdio_client(bridge) as streams, ClientSession(*streams) as session:
        await session.initialize()
        with genai.Client() as client:
            answer = await client.aio.models.generate_content(
                model="scripted", contents="Hello", config={"tools": [session]}
            )
    print(answer.text)


asyncio.run(main())
