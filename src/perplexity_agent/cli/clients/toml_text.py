"""Edits TOML in place."""

import re
import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from perplexity_agent.cli.clients.syntax import Malformed, nested


def parse(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        raise Malformed(int(line[1]) if line else len(text.splitlines()), problem.lower()) from None


def put(text: str, path: Sequence[str], value: Any) -> str:
    table: Any = tomlkit.parse(text)
    document, (name, *rest) = table, path
    while rest and isinstance(table.get(name), dict):
        table, (name, *rest) = table[name], rest
    if name not in table and isinstance(value, dict) and not isinstance(table, InlineTable):
        # A new table may go anywhere, and at the end it comes between no comment and its subject.
        before = text.rstrip("\n") + "\n\n" if text.strip() else ""
        return before + tomlkit.dumps(nested(path, value))
    table[name] = nested(rest, value)
    return tomlkit.dumps(document)
