"""Web search, grounded answers and checked research from Perplexity, for MCP clients, programs and people."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perplexity_agent.core.calls import Delta as Delta
    from perplexity_agent.core.calls import Progress as Progress
    from perplexity_agent.core.errors import Error as Error
    from perplexity_agent.core.errors import SettingsError as SettingsError
    from perplexity_agent.core.results.answers import Answer as Answer
    from perplexity_agent.core.results.answers import SearchResults as SearchResults
    from perplexity_agent.core.results.pages import Pages as Pages
    from perplexity_agent.core.results.responses import Response as Response
    from perplexity_agent.core.settings import Settings as Settings
    from perplexity_agent.server.app import build_server as build_server
    from perplexity_agent.service.client import AsyncClient as AsyncClient
    from perplexity_agent.service.client import Client as Client
    from perplexity_agent.service.fields import Reasoning as Reasoning
    from perplexity_agent.service.fields import ResponseFormat as ResponseFormat
    from perplexity_agent.service.operations.ask import Message as Message
    from perplexity_agent.service.operations.research import Report as Report
    from perplexity_agent.service.operations.verify import Audit as Audit

__version__ = "0.1.0"

# Each name is imported on first use, so that the library never loads the server, nor `--help` the library.
_HOMES = {
    "core.calls": ("Delta", "Progress"),
    "core.errors": ("Error", "SettingsError"),
    "core.results.answers": ("Answer", "SearchResults"),
    "core.results.pages": ("Pages",),
    "core.results.responses": ("Response",),
    "core.settings": ("Settings",),
    "server.app": ("build_server",),
    "service.client": ("AsyncClient", "Client"),
    "service.fields": ("Reasoning", "ResponseFormat"),
    "service.operations.ask": ("Message",),
    "service.operations.research": ("Report",),
    "service.operations.verify": ("Audit",),
}

if not TYPE_CHECKING:
    __all__ = ["__version__", *(name for names in _HOMES.values() for name in names)]

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
