"""MCP clients' config files: where each is, and how to add our entry while leaving the rest as it was."""

from perplexity_agent.cli.clients.config import Config, Unusable
from perplexity_agent.cli.clients.entries import CLIENTS, is_ours, own_command

__all__ = ["CLIENTS", "Config", "Unusable", "is_ours", "own_command"]
