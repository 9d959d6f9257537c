"""Holds each claim of a draft to the sources that were really retrieved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from perplexity_agent.claims import Source, Verdict, check_cited, check_claim, unstated_figures
from perplexity_agent.core.results.research import FlaggedClaim, ReportClaim, Validation
from perplexity_agent.core.results.verification import Evidence
from perplexity_agent.core.text.urls import canonical, find_urls
from perplexity_agent.service.research.writing import Draft, DraftClaim


@dataclass
class Checked:
    draft: DraftClaim
    sources: list[Source]
    urls: list[str]
    verdict: Verdict
    flags: dict[str, str] = field(default_factory=dict)
    """Details by reason."""

    def overrule(self, verdict: Verdict) -> None:
        """Take a judge's verdict. What code has proved about quotes, figures and URLs stands."""
        if self.sources and verdict is not self.verdict:
            self.verdict = verdict
            self.flags.pop("not_supported", None)
            if verdict.support == "unlikely":
                self.flags["not_supported"] = "; ".join(verdict.reasons)

    def as_result(self) -> ReportClaim:
        lowered = self.flags and self.draft.confidence != "uncertain"
        return ReportClaim(
            claim=self.draft.claim,
            supporting_urls=self.urls,
            confidence="low" if lowered else self.draft.confidence,
            support=self.verdict.support,
            evidence=[Evidence(**vars(quote)) for quote in self.verdict.evidence[:2]],
        )


def check(claim: DraftClaim, retrieved: Mapping[str, Source], question: str) -> Checked:
    cited = {canonical(url): url for url in claim.supporting_urls if url.strip()}
    sources = [retrieved[key] for key in cited if key in retrieved]
    urls = [retrieved[key].url or url if key in retrieved else url for key, url in cited.items()]
    flags = {}
    if not cited:
        flags["no_source"] = "the claim cites no source"
    if unknown := [url for key, url in cited.items() if key not in retrieved]:
        flags["unknown_url"] = f"never retrieved: {', '.join(unknown)}"
    if not sources:
        return Checked(claim, [], urls, check_claim(claim.claim, []), flags)
    verdict, found = check_cited(claim.claim, claim.quote, sources, question=question)
    return Checked(claim, sources, urls, verdict, flags | {flag.reason: flag.detail for flag in found})


def summarize(
    draft: Draft, claims: Sequence[Checked], retrieved: Mapping[str, Source], question: str
) -> Validation:
    flagged = [
        FlaggedClaim(claim=claim.draft.claim, reason=reason, detail=detail)
        for claim in claims
        for reason, detail in claim.flags.items()
    ]
    known = {*retrieved, *map(canonical, find_urls(question))}
    prose = [
        draft.answer,
        *draft.key_findings,
        *draft.open_questions,
        *(claim.claim for claim in draft.claims),
    ]
    for url in dict.fromkeys(url for text in prose for url in find_urls(text) if canonical(url) not in known):
        flagged.append(
            FlaggedClaim(claim=url, reason="unknown_url", detail=f"the report links {url}, never retrieved")
        )
    return Validation(
        total_claims=len(claims),
        all_claims_supported=all(claim.sources and claim.flags.keys() <= {"unknown_url"} for claim in claims),
        all_urls_known=all(flag.reason != "unknown_url" for flag in flagged),
        passed=bool(claims) and not flagged,
        flagged=flagged,
    )


def prose_warnings(draft: Draft, retrieved: Mapping[str, Source], question: str) -> list[str]:
    """The prose may not say what the claims may not."""
    prose = "\n\n".join([draft.answer, *draft.key_findings])
    figures = unstated_figures(prose, list(retrieved.values()), context=question)
    if not figures:
        return []
    return [f"The answer or its key findings give figures that no source states: {', '.join(figures)}."]
