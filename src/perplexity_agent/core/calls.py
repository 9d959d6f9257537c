"""Plain values that describe a call: who makes it, and what it reports while it runs."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

LOCAL = "local"
FLAGS = "possible_prompt_injection_patterns"
"""The list in a result's `security_flags`."""


@dataclass(frozen=True)
class Caller:
    owner: str = LOCAL
    """`local`, or the name of a verified HTTP token."""
    session: str = ""
    """The MCP session, where an HTTP client has one."""
    person: bool = False
    """True in the CLI and TUI: results come whole, slow calls are waited for, and a cancel is meant."""
    tools: tuple[str, ...] | None = None
    """A token's tool allowlist."""
    budget_usd: float | None = None
    """A token's own daily budget."""
    peer: str | None = None


PERSON = Caller(person=True)


@dataclass(frozen=True)
class Progress:
    message: str


@dataclass(frozen=True)
class Delta:
    """More of the answer's text. The final result replaces all of it."""

    text: str


Event = Progress | Delta
Sink = Callable[[Event], None]


@dataclass(frozen=True)
class Origin:
    """The tool call on whose behalf the current task works."""

    call_id: str = ""
    owner: str = LOCAL


ORIGIN: ContextVar[Origin] = ContextVar("origin", default=Origin())  # noqa: B039 (it is frozen)
