"""The MCP front end: handlers, stdio, and HTTP with its authentication."""

from perplexity_agent.server.app import AgentServer, build_server

__all__ = ["AgentServer", "build_server"]
