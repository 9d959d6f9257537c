"""MCP's tool methods, on the SDK's low-level server. They translate and do nothing else."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.caching import CacheHint

from perplexity_agent import __version__
from perplexity_agent.core.calls import Caller, Event, Progress
from perplexity_agent.core.results import Running
from perplexity_agent.server import tasks
from perplexity_agent.server.tools import Context, Tools
from perplexity_agent.service.pipeline import Service

_KEEP_ALIVE_S = 10


def mcp_server(service: Service, identify: Callable[[Context], Caller] = lambda _: Caller()) -> Server[Any]:
    tools = Tools(service)
    if service.settings.compat:
        from perplexity_agent.server.official import OfficialTools

        tools = OfficialTools(service)
    listing, as_tasks = cache(tools.listing), tasks.Tasks(tools, identify)

    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(listing, tools.offered(identify(context)))))

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Any:
        caller = identify(context)
        relay = _ProgressRelay(context) if (context.meta or {}).get("progress_token") is not None else None
        try:
            reply = await tools.call(params.name, params.arguments, caller, relay)
        finally:
            if relay:
                relay.close()
        if reply.error and params.name not in tools.offered(caller):
            raise MCPError(code=types.INVALID_PARAMS, message=reply.error.message)
        if isinstance(reply.result, Running) and params.name != "job_wait" and tasks.declared(context):
            return await as_tasks.created(reply.result, caller)
        return tools.result(params.name, reply)

    server: Server[Any] = Server(
        "perplexity-agent",
        version=__version__,
        instructions=tools.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        cache_hints={"tools/list": CacheHint(ttl_ms=60_000, scope="private")},
        # No argument is mirrored into a header, so the SDK need not list the tools again for each call.
        get_tool_input_schema=lambda _: None,
    )
    server.middleware.clear()  # OpenTelemetry's spans would hold exception text unredacted.
    as_tasks.add_to(server)
    return server


class _ProgressRelay:
    """Sends a call's progress, and repeats it now and then for clients that time out on silence."""

    def __init__(self, context: Context) -> None:
        self._messages: asyncio.Queue[str] = asyncio.Queue(maxsize=64)
        self._task = asyncio.create_task(self._relay(context))

    def __call__(self, event: Event) -> None:
        if isinstance(event, Progress) and not self._messages.full():
            self._messages.put_nowait(event.message)

    def close(self) -> None:
        self._task.cancel()

    async def _relay(self, context: Context) -> None:
        message = "working"
        for count in itertools.count(1):
            with suppress(TimeoutError):
                async with asyncio.timeout(_KEEP_ALIVE_S):
                    message = await self._messages.get()
            await context.session.report_progress(count, None, message)
