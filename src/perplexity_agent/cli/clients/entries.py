"""The clients that `install` knows, and the entry with which each one starts this server."""

import os
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.text.jsontext import Json, member, string, strings

NAME = "perplexity"

_SCRIPT = "perplexity-agent"
# A client may start the server in a stranger's repository. -P stops Python from importing from there.
_AS_MODULE = ["-P", "-m", "perplexity_agent"]
_SMALL_RESULT_CHARS = 8000
# Clients pass on few variables, and without these the server would look for its key and store elsewhere.
_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")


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


def own_command() -> list[str]:
    """The command that starts this installation, as an absolute path."""
    script = Path(sysconfig.get_path("scripts"), f"{_SCRIPT}.exe" if sys.platform == "win32" else _SCRIPT)
    return [str(script)] if script.is_file() else [sys.executable, *_AS_MODULE]


def entry_for(client: Client, options: Sequence[str] = ()) -> Json:
    command, *arguments = [*own_command(), *options]
    variables = {name: os.environ[name] for name in _FOLDERS if os.environ.get(name)}
    if client.small_results:
        variables["PERPLEXITY_MAX_TOOL_OUTPUT_CHARS"] = str(_SMALL_RESULT_CHARS)
    return {
        **({"type": "stdio"} if client.typed else {}),
        "command": command,
        "args": arguments,
        **({"env": variables} if variables else {}),
    }


def is_ours(entry: Any) -> bool:
    program = PureWindowsPath(string(entry, "command")).stem  # It splits at either kind of slash.
    return program == _SCRIPT or _AS_MODULE[-1] in arguments_of(entry)[: len(_AS_MODULE)]


def refreshed(existing: Json, wanted: Json) -> Json:
    """An entry of ours with today's command. The options and variables that the user added stay."""
    entry = {**existing, **wanted}
    if not _options(wanted):
        entry["args"] = [*wanted["args"], *(each for each in _options(existing) if each != "--demo")]
    if "env" in wanted and isinstance(existing.get("env"), dict):
        entry["env"] = wanted["env"] | existing["env"]
    return entry


def arguments_of(entry: Any) -> list[str]:
    arguments = member(entry, "args")
    return list(map(str, arguments)) if isinstance(arguments, list) else []


def _options(entry: Json) -> list[str]:
    """The arguments that are the server's, not the interpreter's."""
    arguments = arguments_of(entry)
    module = _AS_MODULE[-1]
    return arguments[arguments.index(module) + 1 :] if module in arguments else arguments


def key_problem(entry: Json) -> str | None:
    """What to do if this entry's server would find no key. It does not see this shell's variables."""
    from perplexity_agent.core import settings

    arguments = arguments_of(entry)
    passed = {*strings(entry.get("env")), *strings(entry.get("env_vars"))}
    if "--demo" in arguments or passed & {"PERPLEXITY_API_KEY", "PERPLEXITY_API_KEY_FILE"}:
        return None
    try:
        saved = settings.load(dict(pairwise(arguments)).get("--env-file"), ambient=False).settings
    except SettingsError as error:
        return str(error)
    try:
        saved.key()
    except SettingsError:
        return "Run `perplexity-agent login` to save one."
    return None
