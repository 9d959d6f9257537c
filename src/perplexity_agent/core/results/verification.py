"""Verdicts on claims."""

from typing import Literal

from perplexity_agent.core.results import ChatUsage, Model, Problem, Result, Untrusted
from perplexity_agent.core.shortening import Stage, cutting

Support = Literal["likely", "unclear", "unlikely", "unreachable"]


class Evidence(Model):
    url: str | None = None
    quote: str
    """A verbatim part of the source."""


class CheckedClaim(Model):
    line: int | None = None
    """Where it stands in the document, if one was checked."""
    urls: list[str] | None = None
    claim: str
    support: Support
    score: float
    evidence: list[Evidence]
    reasons: list[str]


class Tally(Model):
    total: int
    likely: int
    unclear: int
    unlikely: int
    unreachable: int


class DeadLink(Problem):
    lines: list[int]


class Verification(Result):
    file: str | None = None
    checker: Literal["lexical", "model"]
    summary: Tally
    results: list[CheckedClaim]
    errors: list[Problem] = []
    dead_links: list[DeadLink] | None = None
    """For a document, in place of `errors`."""
    usage: ChatUsage | None = None

    def passages(self) -> Untrusted:
        for result in self.results:
            yield None, result.claim
            yield from ((each.url, each.quote) for each in result.evidence)

    def shortening(self) -> list[Stage]:
        return [
            cutting("results.*.evidence", floor=1),
            *super().shortening(),
            cutting("results.*.claim", "results.*.reasons.*", "errors.*.message", floor=200),
            # Unmarked, since the start of a verbatim quote is still verbatim.
            cutting("results.*.evidence.*.quote", floor=80, mark=""),
        ]
