"""The floor for a Python server: the SDK and one pool, relaying a search with no guard at all."""

import asyncio
import os

import httpx2
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server


async def main():
    headers = {"authorization": f"Bearer {os.environ['PERPLEXITY_API_KEY']}"}
    client = httpx2.AsyncClient(base_url=os.environ["PERPLEXITY_BASE_URL"], headers=headers)

    async def list_tools(context, params):
        return types.ListToolsResult(
            tools=[types.Tool(name="perplexity_search", input_schema={"type": "object"})]
        )

    async def call_tool(context, params):
        response = await client.post("/search", json=params.arguments)
        return types.CallToolResult(content=[types.TextContent(text=response.text)])

    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
    async with client, stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
