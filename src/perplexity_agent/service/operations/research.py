"""`deep_research`."""

from typing import Annotated

from pydantic import AfterValidator, Field

from perplexity_agent.core.results.research import Findings
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity import levels
from perplexity_agent.render import report
from perplexity_agent.service.fields import ONE_OR_MANY, Checker, FilteredQuestion, Query
from perplexity_agent.service.operation import WEB_TEXT, Operation
from perplexity_agent.store.offloads import Offloads
from perplexity_agent.web.reader import Reader


def _writer(model: str) -> str:
    name = model.strip().lower()
    if name not in ("sonar", "sonar-pro") and not levels.is_model(name):
        raise ValueError("use sonar-pro, sonar or provider/model")
    return name


class DeepResearch(FilteredQuestion):
    num_subquestions: int = Field(default=4, ge=1, le=8)
    model: Annotated[str, AfterValidator(_writer)] = Field(
        default="sonar-pro", description="Who writes the report: sonar-pro, sonar or provider/model."
    )
    max_results_per_subquestion: int = Field(default=5, ge=1, le=10)
    use_model_decomposition: bool = Field(
        default=False, description="Let a model plan the searches; one more call."
    )
    subquestions: Annotated[list[Query], Field(min_length=1, max_length=8), ONE_OR_MANY] | None = Field(
        default=None, description="Your own searches, in place of a plan. Usually the best choice."
    )
    checker: Checker = Field(default="lexical", description="As in verify_claims.")
    rounds: int = Field(default=1, ge=1, le=3, description="Each further round searches what is still open.")
    read_pages: int = Field(default=0, ge=0, le=8, description="Read this many of the best sources in full.")


class Report(Findings):
    """A report whose claims were checked against their sources."""

    def to_markdown(self) -> str:
        """With footnotes, and each claim's verdict and quote."""
        return report.as_file(self)


async def _research(given: DeepResearch, buyer: Buyer, reader: Reader, offloads: Offloads) -> Report:
    # Loaded on first use, to keep start-up short.
    from perplexity_agent.service.research.investigation import Brief, Investigation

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
    return Report(**vars(await Investigation(brief, buyer, reader, offloads).run()))


RESEARCH = Operation(
    "deep_research",
    "Research a question",
    DeepResearch,
    _research,
    "Research a question with several searches and get a report whose every claim has a quote that this "
    "server found in the cited source, or else a flag in validation_report. Use it when the answer must "
    "stand up to checking; for a quick fact use sonar_ask. About 10-40 s and $0.03 a round, for up to 3."
    + WEB_TEXT,
    activity="planning the searches",
    paid=True,
)
