"""Runs a command's coroutine on a runtime."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from perplexity_agent.cli.launch import Options
from perplexity_agent.server import logs

if TYPE_CHECKING:
    from perplexity_agent.service.runtime import Runtime

T = TypeVar("T")

_CANCEL_PATIENCE_S = 10


def run_on(
    options: Options, work: Callable[["Runtime"], Awaitable[T]], *, needs_key: bool = True, **settings: Any
) -> T:
    """Ctrl-C cancels `work`, lets it stop what it began upstream, and raises `KeyboardInterrupt`."""

    async def entered(runtime: "Runtime") -> T:
        async with runtime:
            return await work(runtime)

    with options.runtime(needs_key=needs_key, **settings) as runtime:
        level = runtime.settings.log_level
        # At `info` the log is the audit trail, which is for a server's operator.
        logs.install("warning" if level == "info" else level, runtime.scrubber)
        runtime.drain_s = _CANCEL_PATIENCE_S
        return asyncio.run(entered(runtime))
