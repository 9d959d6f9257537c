"""Serves MCP on stdio until stdin closes, a signal arrives or the parent process dies."""

import asyncio
import logging
import os
import sys
from typing import Any, cast

from mcp.server.stdio import stdio_server

from perplexity_agent.server import stopping
from perplexity_agent.server.handlers import mcp_server
from perplexity_agent.server.wire import Wire
from perplexity_agent.service.runtime import Runtime

log = logging.getLogger(__name__)

_PARENT_CHECK_S = 0.25
_LAST_MOMENT_S = 2.5


async def serve(runtime: Runtime) -> None:
    if sys.stdin.isatty():
        log.info(
            "Serving MCP on stdio, which is for a client to start. See --help for commands; Ctrl-C stops."
        )
    wire, stop, last_resort = Wire(), stopping.on_signal(), stopping.last_resort(_LAST_MOMENT_S)
    try:
        async with runtime:
            tasks = [
                asyncio.create_task(work) for work in (_converse(runtime, wire), stop.wait(), _orphaned())
            ]
            done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            last_resort.start()
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)
            done.pop().result()
        await asyncio.get_running_loop().shutdown_default_executor()
    finally:
        wire.restore()
        last_resort.cancel()


async def _converse(runtime: Runtime, wire: Wire) -> None:
    server = mcp_server(runtime)
    async with stdio_server(stdin=cast(Any, wire), stdout=cast(Any, wire)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _orphaned() -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        await asyncio.sleep(_PARENT_CHECK_S)
