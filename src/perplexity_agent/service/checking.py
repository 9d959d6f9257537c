"""Checks a caller's claims against the pages or the text that each one cites."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from perplexity_agent.claims import Source, Support, Verdict, check_claim
from perplexity_agent.core.calls import FLAGS
from perplexity_agent.core.errors import Error
from perplexity_agent.core.text import injection
from perplexity_agent.core.text.jsontext import Json, present
from perplexity_agent.jobs.structured import Writer
from perplexity_agent.service.judge import Case, judge
from perplexity_agent.web.reader import Reader, flags_of


@dataclass(frozen=True)
class Claim:
    text: str
    urls: Sequence[str] = ()
    source_text: str | None = None


async def verify(claims: Sequence[Claim], reader: Reader, writer: Writer | None) -> Json:
    """With a `writer`, a model has the last word; without one, nothing is paid for."""
    pages = await reader.read_all([url for claim in claims for url in claim.urls])
    failures = {url: error for url, error in pages.items() if isinstance(error, Error)}
    flags = [flag for page in pages.values() if not isinstance(page, Error) for flag in flags_of(page)]
    by_url = {
        url: Source(page.text, url, page.title) for url, page in pages.items() if not isinstance(page, Error)
    }

    def check_all() -> list[Case]:
        texts = dict.fromkeys(claim.source_text for claim in claims if claim.source_text)
        given = {text: Source(reader.scrubber.text(text)) for text in texts}
        flags.extend(vars(finding) for text in texts for finding in injection.scan(text))
        cases = []
        for claim in claims:
            sources = [by_url[url] for url in claim.urls if url in by_url]
            sources += [given[claim.source_text]] if claim.source_text else []
            cases.append(Case(claim.text, sources, check_claim(claim.text, sources)))
        return cases

    cases = await asyncio.to_thread(check_all)
    judged = await judge(writer, "judge", cases) if writer else None
    verdicts = judged or [case.verdict for case in cases]
    for index, claim in enumerate(claims):
        unread = (
            f"{url} could not be read: {failures[url].message}" for url in claim.urls if url in failures
        )
        verdicts[index] = replace(verdicts[index], reasons=(*verdicts[index].reasons, *unread))
    counts = {name: sum(verdict.support == name for verdict in verdicts) for name in get_args(Support)}
    return present(
        security_flags={FLAGS: flags} if flags else None,
        checker="model" if judged else "lexical",
        summary={"total": len(claims), **counts},
        results=[_result(claim.text, verdict) for claim, verdict in zip(claims, verdicts, strict=True)],
        errors=[{"url": url, **error.to_json()} for url, error in failures.items()] or None,
        usage=writer.buyer.usage.as_chat() if writer else None,
    )


def evidence_of(verdict: Verdict) -> list[Json]:
    return [present(url=quote.url, quote=quote.quote) for quote in verdict.evidence]


def _result(claim: str, verdict: Verdict) -> Json:
    return {
        "claim": claim,
        "support": verdict.support,
        "score": round(verdict.score, 3),
        "evidence": evidence_of(verdict),
        "reasons": list(verdict.reasons),
    }
