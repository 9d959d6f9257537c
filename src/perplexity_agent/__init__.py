"""Web search, grounded answers and checked research from Perplexity, for MCP clients and people."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perplexity_agent.core.settings import Settings
    from perplexity_agent.server.app import build_server

__version__ = "0.1.0"
__all__ = ["Settings", "__version__", "build_server"]

_HOMES = {"Settings": "core.settings", "build_server": "server.app"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
