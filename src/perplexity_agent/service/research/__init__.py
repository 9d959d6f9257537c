"""Research that can be checked: plan, search, dedupe, synthesize, validate, and then dig further."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.jobs.structured import Writer
from perplexity_agent.perplexity import levels
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.fields import ONE_OR_MANY, Checker, FilteredQuestion, Query, Text, Url
from perplexity_agent.service.outgoing import make_safe
from perplexity_agent.service.research.investigation import Brief, Investigation
from perplexity_agent.service.tool import Call, Tool, always

__all__ = ["Brief", "Investigation"]


MAX_CLAIMS, MAX_URLS, MAX_URLS_PER_CLAIM = 50, 25, 5


def _writer(model: str) -> str:
    name = model.strip().lower()
    if name not in ("sonar", "sonar-pro") and not levels.is_model(name):
        raise ValueError("use sonar-pro, sonar or provider/model")
    return name


class DeepResearch(FilteredQuestion):
    num_subquestions: int = Field(4, ge=1, le=8)
    model: Annotated[str, AfterValidator(_writer)] = Field(
        "sonar-pro", description="Who writes the report: sonar-pro, sonar or provider/model."
    )
    max_results_per_subquestion: int = Field(5, ge=1, le=10)
    use_model_decomposition: bool = Field(False, description="Let a model plan the searches; one more call.")
    subquestions: Annotated[list[Query], Field(min_length=1, max_length=8), ONE_OR_MANY] | None = Field(
        None, description="Your own searches, in place of a plan. Usually the best choice."
    )
    checker: Checker = Field("lexical", description="As in verify_claims.")
    rounds: int = Field(1, ge=1, le=3, description="Each further round searches what is still open.")
    read_pages: int = Field(0, ge=0, le=8, description="Read this many of the best sources in full.")


class CitedClaim(Arguments):
    claim: Text
    urls: Annotated[list[Url], Field(max_length=MAX_URLS_PER_CLAIM), ONE_OR_MANY] = Field([])
    source_text: str | None = Field(None, max_length=200_000)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.urls or self.source_text):
            raise ValueError("it has no source; give urls or source_text")
        return self


class VerifyClaims(Arguments):
    claims: Annotated[list[CitedClaim], Field(min_length=1, max_length=MAX_CLAIMS), ONE_OR_MANY]
    checker: Checker = Field("lexical", description="lexical is local and free; model is one paid call.")

    @model_validator(mode="after")
    def _few_enough_pages(self) -> Self:
        if (count := len({url for claim in self.claims for url in claim.urls})) > MAX_URLS:
            raise ValueError(
                f"the claims cite {count} distinct URLs, over the limit of {MAX_URLS}; split the call"
            )
        return self


async def _research(call: Call, given: DeepResearch) -> Json:
    from perplexity_agent.service.research import Brief, Investigation

    brief = Brief(
        given.question,
        num_subquestions=given.num_subquestions,
        model=given.model,
        max_results=given.max_results_per_subquestion,
        decompose=given.use_model_decomposition,
        subquestions=tuple(given.subquestions or ()),
        judged=given.checker == "model",
        filters=given.filters(),
        rounds=given.rounds,
        read_pages=given.read_pages,
    )

    async def keep(sources: Json) -> str:
        safe = make_safe(sources, call.services.scrubber, scan=True)
        return await call.services.offloads.put(call.caller.owner, safe)

    return await Investigation(brief, call.buyer(), call.reader(), keep).run()


def _judged(given: VerifyClaims) -> bool:
    return given.checker == "model"


async def _verify(call: Call, given: VerifyClaims) -> Json:
    from perplexity_agent.service.checking import Claim, verify

    claims = [Claim(each.claim, list(dict.fromkeys(each.urls)), each.source_text) for each in given.claims]
    return await verify(claims, call.reader(), Writer(call.buyer()) if _judged(given) else None)


DEEP_RESEARCH = Tool(
    "deep_research",
    "Research a question with several searches and get a report whose every claim has a quote that this "
    "server found in the cited source, or else a flag in validation_report. Use it when the answer must "
    "stand up to checking; for a quick fact use sonar_ask. About 10-40 s and $0.03 a round.",
    DeepResearch,
    _research,
    paid=always,
)
VERIFY_CLAIMS = Tool(
    "verify_claims",
    "Check whether sources state the claims that cite them, such as those in your own draft. Each claim "
    "gets likely, unclear, unlikely or unreachable, with verbatim quotes and reasons. It tells what a "
    "source says, not what is true. At most 25 distinct URLs. A few seconds; free, or about $0.01 with "
    "checker model.",
    VerifyClaims,
    _verify,
    paid=_judged,
    scanned=False,
)
