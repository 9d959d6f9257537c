"""What a check takes and gives."""

from dataclasses import dataclass
from typing import Literal

Support = Literal["likely", "unclear", "unlikely", "unreachable"]
MAX_QUOTES = 3


@dataclass(frozen=True)
class Source:
    text: str
    url: str | None = None
    title: str = ""
    date: str = ""


@dataclass(frozen=True)
class Quote:
    """A verbatim part of the text of the source at `url`."""

    quote: str
    url: str | None


@dataclass(frozen=True)
class Verdict:
    """`evidence` is best first. `unstated` holds the claim's figures that no source states."""

    support: Support
    score: float
    evidence: tuple[Quote, ...] = ()
    reasons: tuple[str, ...] = ()
    unstated: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flag:
    reason: Literal["quote_not_found", "number_mismatch", "not_supported"]
    detail: str
