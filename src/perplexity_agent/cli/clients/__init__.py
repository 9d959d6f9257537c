"""MCP clients' config files: where each is, and how to add our entry while leaving the rest as it was."""
