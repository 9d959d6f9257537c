"""The server as programs see it."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Literal

from perplexity_agent.core import net
from perplexity_agent.core.settings import Settings
from perplexity_agent.server import logs
from perplexity_agent.service.runtime import Runtime


class AgentServer:
    def __init__(self, runtime: Runtime) -> None:
        net.proxy_for(runtime.settings.base_url)  # A bad one should stop start-up, not the first call.
        self._runtime = runtime

    def run(self, transport: Literal["stdio", "http"] = "stdio") -> None:
        """Serve until the client, the parent process or a signal says to stop. A server runs once."""
        if transport == "stdio":
            from perplexity_agent.server.stdio import serve
        elif transport == "http":
            from perplexity_agent.server.http import serve
        else:
            raise ValueError(f"transport must be 'stdio' or 'http', not {transport!r}")
        logs.install(self._runtime.settings.log_level, self._runtime.scrubber)
        asyncio.run(serve(self._runtime))


def build_server(
    settings: Settings | None = None, *, function_registry: Mapping[str, Callable[..., Any]] | None = None
) -> AgentServer:
    """A server on these settings, or on the machine's. Raises `SettingsError` if it could not work.

    `function_registry` maps names to sync or async functions, which are called with keyword arguments.
    """
    settings = settings or Settings.load()
    settings.key()
    return AgentServer(Runtime(settings, functions=function_registry))
