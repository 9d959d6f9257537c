"""What the three kinds of config file have in common."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Protocol


class Malformed(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = line


class Syntax(Protocol):
    def parse(self, text: str) -> Any:
        """The plain value, which is None for a file with nothing in it. Raises `Malformed`."""

    def put(self, text: str, path: Sequence[str], value: Any) -> str:
        """The text with `value` at `path`, and all else as it was."""


def nested(path: Sequence[str], value: Any) -> Any:
    return reduce(lambda inner, name: {name: inner}, reversed(path), value)
