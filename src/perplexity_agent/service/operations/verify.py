"""`verify_claims`: checks claims, or a document's cited sentences, against their sources."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Self, get_args

from pydantic import Field, model_validator

from perplexity_agent.core.errors import Error
from perplexity_agent.core.results import Flag, Problem
from perplexity_agent.core.results.verification import (
    CheckedClaim,
    DeadLink,
    Evidence,
    Support,
    Tally,
    Verification,
)
from perplexity_agent.core.text import injection
from perplexity_agent.core.text.clean import clean, shorten
from perplexity_agent.core.threads import sized
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.service.arguments import Arguments, Request
from perplexity_agent.service.fields import ONE_OR_MANY, Checker, Text, Url
from perplexity_agent.service.operation import WEB_TEXT, Operation
from perplexity_agent.web.reader import Reader, flags_of

MAX_CLAIMS, MAX_URLS, MAX_URLS_PER_CLAIM = 50, 25, 5
MAX_DOCUMENT_CHARS = 10 * 1024 * 1024
_LONGEST_CLAIM = 4096


class CitedClaim(Arguments):
    claim: Text
    urls: Annotated[list[Url], Field(max_length=MAX_URLS_PER_CLAIM), ONE_OR_MANY] = Field(default=[])
    source_text: str | None = Field(default=None, max_length=200_000)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.urls or self.source_text):
            raise ValueError("it has no source; give urls or source_text")
        return self


class VerifyClaims(Request):
    keeps_blank = ("document",)

    claims: Annotated[list[CitedClaim], Field(min_length=1, max_length=MAX_CLAIMS), ONE_OR_MANY] | None = None
    document: str | None = Field(
        default=None,
        kw_only=False,
        max_length=MAX_DOCUMENT_CHARS,
        description="Markdown with citations, in place of claims.",
    )
    checker: Checker = Field(
        default="lexical", description="lexical is local and free; model is one paid call."
    )

    @model_validator(mode="after")
    def _has_few_enough_claims(self) -> Self:
        if self.claims and self.document:
            raise ValueError("give claims or a document, not both")
        if not self.claims and self.document is None:
            raise ValueError("claims is required, or else document")
        if (count := len({url for claim in self.claims or () for url in claim.urls})) > MAX_URLS:
            raise ValueError(
                f"the claims cite {count} distinct URLs, over the limit of {MAX_URLS}; split the call"
            )
        return self


async def _verify(given: VerifyClaims, reader: Reader, buyer: Buyer | None) -> Verification:
    if given.claims:
        return await _check(given.claims, reader, buyer)
    from perplexity_agent.claims.documents import cited_sentences

    # Line by line, since a form feed must not shift the line numbers.
    lines = re.split(r"\r\n?|\n", given.document or "")
    text = "\n".join(clean(line).replace("\n", " ") for line in lines)
    sentences = await asyncio.to_thread(cited_sentences, text)
    claims = [
        CitedClaim.model_construct(claim=shorten(each.text, _LONGEST_CLAIM), urls=list(each.urls))
        for each in sentences
    ]
    checked = await _check(claims, reader, buyer)
    results = [
        result.replace(line=sentence.line, urls=list(sentence.urls))
        for result, sentence in zip(checked.results, sentences, strict=True)
    ]
    dead = [
        DeadLink(**error.to_json(), lines=sorted({each.line for each in sentences if error.url in each.urls}))
        for error in checked.errors
    ]
    return checked.replace(results=results, errors=[], dead_links=dead)


async def _check(claims: Sequence[CitedClaim], reader: Reader, buyer: Buyer | None) -> Verification:
    """With a `buyer`, a model has the last word; without one, nothing is paid for."""
    # Loaded on first use, to keep start-up short.
    from perplexity_agent.claims import Case, Source, check
    from perplexity_agent.service.judge import judge

    outcomes = await reader.read_all([url for claim in claims for url in claim.urls])
    failures = {url: error for url, error in outcomes.items() if isinstance(error, Error)}
    pages = {url: page for url, page in outcomes.items() if not isinstance(page, Error)}
    flags = [flag for page in pages.values() for flag in flags_of(page)]
    by_url = {url: Source(page.text, url, page.title) for url, page in pages.items()}

    def prepare() -> list[Case]:
        texts = dict.fromkeys(claim.source_text for claim in claims if claim.source_text)
        given = {text: Source(reader.scrubber.text(text)) for text in texts}
        flags.extend(Flag(**vars(finding)) for text in texts for finding in injection.scan(text))
        cases = []
        for claim in claims:
            sources = [by_url[url] for url in dict.fromkeys(claim.urls) if url in by_url]
            sources += [given[claim.source_text]] if claim.source_text else []
            cases.append(Case(claim.claim, sources))
        return cases

    cases = await sized(sum(len(claim.source_text or "") for claim in claims), prepare)
    verdicts = await check(cases)
    judged = await judge(buyer, "judge", cases, verdicts) if buyer else None
    verdicts = judged or verdicts
    results = [
        CheckedClaim(
            claim=claim.claim,
            support=verdict.support,
            score=round(verdict.score, 3),
            evidence=[Evidence(**vars(quote)) for quote in verdict.evidence],
            reasons=[*verdict.reasons, *_unread(claim, failures)],
        )
        for claim, verdict in zip(claims, verdicts, strict=True)
    ]
    counts = {name: sum(each.support == name for each in results) for name in get_args(Support)}
    return Verification(
        checker="model" if judged else "lexical",
        summary=Tally(total=len(results), **counts),
        results=results,
        errors=[Problem.of(url, error) for url, error in failures.items()],
        usage=buyer.usage if buyer else None,
    ).flagged(flags)


def _unread(claim: CitedClaim, failures: Mapping[str, Error]) -> list[str]:
    urls = dict.fromkeys(claim.urls)
    return [f"{url} could not be read: {failures[url].message}" for url in urls if url in failures]


VERIFY = Operation(
    "verify_claims",
    "Check claims",
    VerifyClaims,
    _verify,
    "Check whether sources state the claims that cite them, such as those in your own draft. Each claim "
    "gets likely, unclear, unlikely or unreachable, with verbatim quotes and reasons. It tells what a "
    "source says, not what is true. At most 50 claims and 25 distinct URLs. A few seconds; free, or about "
    "$0.01 with checker model." + WEB_TEXT,
    activity="reading the sources",
    paid=lambda given: given.checker == "model",
)
