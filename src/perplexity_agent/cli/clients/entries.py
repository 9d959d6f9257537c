"""The entry that starts this server."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from perplexity_agent.cli.clients.catalog import Client
from perplexity_agent.core.text.jsontext import Json, member, string

NAME = "perplexity"

_SCRIPT = "perplexity-agent"
# -P keeps the folder that a client starts us in, which may be a stranger's, off the import path.
_AS_MODULE = ["-P", "-m", "perplexity_agent"]
_SMALL_RESULT_CHARS = 8000
# Clients pass on few variables, and without these the server would look for its key and store elsewhere.
_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")


def own_command() -> list[str]:
    """This very installation, by an absolute path."""
    script = Path(sysconfig.get_path("scripts"), _SCRIPT + ".exe" * (sys.platform == "win32"))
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
