"""What research finds."""

from typing import Literal, Self

from perplexity_agent.core.results import ChatUsage, Model, Result, Source, Untrusted, texts_of
from perplexity_agent.core.results.verification import Evidence, Support
from perplexity_agent.core.shortening import Stage, cutting, sparing
from perplexity_agent.core.text.jsontext import Json

Confidence = Literal["high", "medium", "low", "uncertain"]
_UNDER_REPORT = ("answer", "key_findings", "open_questions", "claims")


class ReportClaim(Model):
    claim: str
    supporting_urls: list[str]
    confidence: Confidence
    support: Support
    evidence: list[Evidence]


class FlaggedClaim(Model):
    claim: str
    reason: str
    detail: str


class Validation(Model):
    total_claims: int
    all_claims_supported: bool
    all_urls_known: bool
    passed: bool
    flagged: list[FlaggedClaim]


class Gathered(Result):
    """What the searches brought, which is kept even if no report can be written."""

    question: str
    subquestions: list[str]
    sources: list[Source]

    def untrusted(self) -> Untrusted:
        return texts_of(self.sources)


class Findings(Gathered):
    """A checked report. In its JSON, the prose and the claims are under `report`."""

    answer: str
    key_findings: list[str]
    open_questions: list[str]
    claims: list[ReportClaim]
    validation_report: Validation
    rounds: int
    usage: ChatUsage

    def to_json(self) -> Json:
        value = super().to_json()
        report = {name: value.pop(name) for name in _UNDER_REPORT}
        last = {name: value.pop(name) for name in ("validation_report", "rounds", "usage")}
        return {**value, "report": report, **last}

    @classmethod
    def from_json(cls, value: Json) -> Self:
        return super().from_json(value | value["report"])

    def untrusted(self) -> Untrusted:
        prose = [self.answer, *self.key_findings, *self.open_questions, *(each.claim for each in self.claims)]
        quotes = ((quote.url, quote.quote) for claim in self.claims for quote in claim.evidence)
        return [*super().untrusted(), *((None, text) for text in prose), *quotes]

    def shortening(self) -> list[Stage]:
        cited = {url for claim in self.claims for url in claim.supporting_urls}

        def fewer_uncited(value: Json, size: int) -> Json:
            return {**value, "sources": sparing(value["sources"], lambda each: each["url"] in cited, size)}

        return [
            cutting("sources.*.snippet"),
            cutting("report.claims.*.evidence", floor=1),
            *super().shortening(),
            cutting("sources.*.title", floor=60),
            cutting("question", "subquestions.*", floor=200),
            fewer_uncited,
            cutting("report.claims.*.evidence.*.quote", floor=80, mark=""),
            cutting("report.answer", "report.key_findings.*", floor=200),
            cutting("sources"),
        ]
