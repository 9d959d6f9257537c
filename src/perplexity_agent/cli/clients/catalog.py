"""The clients that `install` knows."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Client:
    title: str
    path: Callable[[], Path]
    """The config that applies to all of the user's projects."""
    syntax: Literal["json", "toml", "yaml"] = "json"
    section: str = "mcpServers"
    typed: bool = False
    """Its entries name their transport."""
    small_results: bool = False
    """It cuts, or moves to a file, any result over about 8 KB."""
    reload: str = "Restart it"


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser()


def _app_settings() -> Path:
    usual = {
        "darwin": Path.home() / "Library/Application Support",
        "win32": _folder("APPDATA", "AppData/Roaming"),
    }
    return usual.get(sys.platform) or _folder("XDG_CONFIG_HOME", ".config")


CLIENTS = {
    "claude-code": Client(
        "Claude Code", lambda: _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json", typed=True
    ),
    "claude-desktop": Client("Claude Desktop", lambda: _app_settings() / "Claude/claude_desktop_config.json"),
    "cursor": Client("Cursor", lambda: Path.home() / ".cursor/mcp.json"),
    "vscode": Client(
        "VS Code",
        lambda: _app_settings() / "Code/User/mcp.json",
        section="servers",
        typed=True,
        small_results=True,
    ),
    "codex": Client(
        "Codex",
        lambda: _folder("CODEX_HOME", ".codex") / "config.toml",
        "toml",
        "mcp_servers",
        small_results=True,
    ),
    "gemini": Client("Gemini CLI", lambda: Path.home() / ".gemini/settings.json"),
    "hermes": Client(
        "Hermes Agent",
        lambda: _folder("HERMES_HOME", ".hermes") / "config.yaml",
        "yaml",
        "mcp_servers",
        reload="Type /reload-mcp in it",
    ),
}
