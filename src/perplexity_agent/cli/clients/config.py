"""One client's config file, as it was saved."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from perplexity_agent.cli.clients.editing import Malformed, parse, put
from perplexity_agent.cli.clients.entries import Client
from perplexity_agent.core.errors import Error
from perplexity_agent.core.text.clean import open_text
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
        try:
            text = open_text(data).read()
            settings = parse(client.syntax, text)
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
        """The file's new bytes, in its own encoding and line ends. Any other change is refused."""
        syntax, section, file = self.client.syntax, self.client.section, open_text(self.data)
        text = file.read()
        line_end = "\r\n" if "\r\n" in self.data.decode(file.encoding) else "\n"
        # An ASCII file is detected as Windows-1252, but clients read it as UTF-8.
        encoding = "utf-8" if self.data == text.replace("\n", line_end).encode() else file.encoding
        wanted = self.settings | {section: self.servers | {name: entry}}
        changes = list(_changes(self.servers.get(name), entry, [section, name]))
        prompt, inputs = self.client.token_prompt, self.settings.get("inputs") or []
        try:
            if prompt and prompt["id"] in str(entry) and prompt["id"] not in str(inputs):
                wanted["inputs"] = inputs + [prompt]  # noqa: RUF005 (it fails unless `inputs` is a list)
                changes.append((["inputs"], wanted["inputs"]))
            for path, value in changes:
                text = put(syntax, text, path, value)
            if parse(syntax, text) == wanted:
                return text.replace("\n", line_end).encode(encoding)
        except (ValueError, TypeError):
            pass
        raise Unusable(f"{self.path} is written in a way that cannot be edited safely.")


def _look_alike(text: str, line: int) -> str:
    """Names a curly quote or an invisible space near the faulty line, since these are hard to see."""
    for number, written in enumerate(text.split("\n")[:line], 1):
        if number >= line - 1 and (found := re.search("[\xa0\u200b“”‘’]", written)):
            return f"; line {number} has a {unicodedata.name(found[0]).lower()}"
    return ""


def _changes(old: Any, new: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    """Only the values that differ, so that comments inside an entry are kept."""
    if old and isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        for name, value in new.items():
            yield from _changes(old.get(name), value, [*path, name])
    elif old != new:
        yield path, new
