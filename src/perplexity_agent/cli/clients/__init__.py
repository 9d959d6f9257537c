"""MCP clients' config files: where each is, and how to add our entry while leaving the rest as it was."""

from perplexity_agent.cli.clients.catalog import CLIENTS, Client
from perplexity_agent.cli.clients.config import Config, Unusable, snippet
from perplexity_agent.cli.clients.entries import NAME, entry_for, is_ours, own_command, refreshed

__all__ = [
    "CLIENTS",
    "NAME",
    "Client",
    "Config",
    "Unusable",
    "entry_for",
    "is_ours",
    "own_command",
    "refreshed",
    "snippet",
]
