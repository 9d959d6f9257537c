"""One client's config file, as it was saved."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self, cast

from perplexity_agent.cli.clients.catalog import Client
from perplexity_agent.cli.clients.syntax import Malformed, Syntax
from perplexity_agent.core.errors import Error
from perplexity_agent.core.text import files
from perplexity_agent.core.text.jsontext import Json


class Unusable(Error):
    """The file cannot be read or edited safely."""


@dataclass(frozen=True)
class Config:
    client: Client
    path: Path
    data: bytes
    """Empty if there is no file yet."""
    settings: Json

    @classmethod
    def read(cls, client: Client, path: Path | None = None) -> Self:
        path = path or client.path()
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            data = b""
        except OSError as error:
            raise Unusable(f"{path} cannot be read ({error.strerror}).") from None
        text = files.decode(data)
        try:
            data.decode(files.encoding_of(data))  # A byte that had to be replaced could not be written back.
            settings = _syntax(client).parse(text)
        except (ValueError, RecursionError) as error:
            hint = _look_alike(text, error.line) if isinstance(error, Malformed) else ""
            raise Unusable(f"{path} is not valid {client.syntax.upper()} ({error}{hint}).") from None
        settings = {} if settings is None else settings
        if not isinstance(settings, dict):
            raise Unusable(f"{path} does not hold a mapping of settings.")
        if not isinstance(settings.get(client.section) or {}, dict):
            raise Unusable(f"{client.section} in {path} is not a mapping of names to servers.")
        return cls(client, path, data, settings)

    @property
    def servers(self) -> Json:
        return self.settings.get(self.client.section) or {}

    def with_entry(self, name: str, entry: Json) -> bytes:
        """The file's new bytes, in its own encoding and line ends, proved to differ in nothing else."""
        syntax, section, text = _syntax(self.client), self.client.section, files.decode(self.data)
        encoding = files.encoding_of(self.data)
        line_end = "\r\n" if "\r\n" in self.data.decode(encoding) else "\n"
        try:
            for path, value in _changes(self.servers.get(name), entry, [section, name]):
                text = syntax.put(text, path, value)
            if syntax.parse(text) == {**self.settings, section: {**self.servers, name: entry}}:
                return text.replace("\n", line_end).encode(encoding)
        except ValueError:
            pass
        raise Unusable(f"{self.path} is written in a way that cannot be edited safely.")


def snippet(client: Client, name: str, entry: Json) -> str:
    """A config with this entry alone."""
    return _syntax(client).put("", [client.section, name], entry)


def _syntax(client: Client) -> Syntax:
    return cast(Syntax, import_module(f"{__package__}.{client.syntax}_text"))


def _look_alike(text: str, line: int) -> str:
    """Names what a word processor or a web page may have put at the fault, since the eye will miss it."""
    for number, written in enumerate(text.split("\n")[:line], 1):
        if number >= line - 1 and (found := re.search("[\xa0\u200b“”‘’]", written)):
            return f"; line {number} has a {unicodedata.name(found[0]).lower()}"
    return ""


def _changes(old: Any, new: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    """The fewest values to write, so that comments inside an entry stay too."""
    if old and isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        for name, value in new.items():
            yield from _changes(old.get(name), value, [*path, name])
    elif old != new:
        yield path, new
