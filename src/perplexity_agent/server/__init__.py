"""The MCP front end: handlers, stdio, and HTTP with its authentication."""
