"""Turns a question into an Agent request, and the run into a cited answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from perplexity_agent.core.errors import UpstreamError
from perplexity_agent.core.results.answers import Answer
from perplexity_agent.core.text.jsontext import Json, string
from perplexity_agent.core.text.passages import best_passage
from perplexity_agent.core.text.urls import on_domains
from perplexity_agent.core.threads import sized
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity import levels
from perplexity_agent.perplexity.requests import AgentRequest, Filters
from perplexity_agent.perplexity.responses import Hit, Run
from perplexity_agent.service.citations import Cited, renumber

# A level has citation rules of its own, which `instructions` would replace. A direct model has none.
_CITATION_RULES = (
    "Answer from the web search results. After each sentence that relies on a result, put that result's id "
    "in square brackets, as in [3]. Say so where the results do not answer the question."
)


@dataclass(frozen=True)
class Question:
    messages: list[Json]
    model: str
    """As `route` gives it."""
    filters: Filters = field(default_factory=Filters)
    reasoning_effort: str | None = None
    json_schema: Json | None = None
    max_output_tokens: int | None = None
    previous_response_id: str | None = None


def route(model: str) -> str:
    """The effort level or `provider/model` that serves a model name."""
    name = model.strip().lower()
    if name.startswith("llama-3.1-sonar-"):
        name = "sonar"
    if levels.is_model(name):
        return name
    try:
        return levels.SONAR.get(name) or levels.effort(model)
    except ValueError:
        known = ", ".join([*levels.SONAR, *levels.LEVELS])
        raise ValueError(f"unknown model; use one of {known}, or provider/model") from None


async def answer(buyer: Buyer, question: Question) -> Answer:
    run = await buyer.run("answer", _request(question))
    warn = buyer.job.warn
    if not run.text.strip():
        raise UpstreamError(_why_empty(run))
    if run.status == "incomplete":
        warn(f"The answer was cut short ({run.incomplete_reason}). Raise max_output_tokens for all of it.")

    cited = Cited(run.text) if question.json_schema else renumber(run.text, run.hits)
    if cited.unmatched:
        markers = ", ".join(list(dict.fromkeys(cited.unmatched))[:10])
        warn(f"The answer cited {markers}, which matches no retrieved source and is shown as [?].")
    sources = cited.sources or _distinct(sorted(run.hits, key=lambda hit: (hit.id is None, hit.id)))
    citing = cited.citing or [run.text] * len(sources)
    allowed = [domain for domain in question.filters.domains if not domain.startswith("-")]
    if allowed and (strays := [hit.url for hit in sources if not on_domains(hit.url, allowed)]):
        warn(
            "These sources are outside search_domain_filter, which does not confine fetches: "
            f"{', '.join(strays)}"
        )

    texts = [hit.snippet for hit in sources]
    snippets = await sized(sum(map(len, texts)), lambda: list(map(best_passage, texts, citing)))
    created = run.body.get("created_at")
    return Answer(
        id=run.id,
        created=created if isinstance(created, int) else int(buyer.clock.now()),
        model=string(run.body, "model") or question.model,
        text=cited.text,
        finish_reason="length" if run.status == "incomplete" else "stop",
        sources=[
            hit.as_source(snippet=snippet, last_updated=None)
            for hit, snippet in zip(sources, snippets, strict=True)
        ],
        usage=buyer.usage,
    )


def _request(question: Question) -> AgentRequest:
    target, direct = question.model, levels.is_model(question.model)
    filters = question.filters.body()
    search = {"type": "web_search", **({"filters": filters} if filters else {})}
    return AgentRequest(
        question.messages[0]["content"] if len(question.messages) == 1 else question.messages,
        effort=None if direct else target,
        model=target if direct else None,
        instructions=_CITATION_RULES if direct and not question.json_schema else None,
        tools=(search,) if direct or filters else (),
        tool_choice={"type": "web_search"} if direct else None,
        reasoning_effort=question.reasoning_effort,
        json_schema=question.json_schema,
        max_output_tokens=question.max_output_tokens,
        previous_response_id=question.previous_response_id,
    )


def _why_empty(run: Run) -> str:
    if run.status == "incomplete":
        return (
            f"The run ended before it wrote any text ({run.incomplete_reason}), and was billed. "
            "Raise max_output_tokens, which reasoning draws on too."
        )
    return f"The run ended as {run.status[:40]} with no text. Rephrase the question, or try another model."


def _distinct(hits: Iterable[Hit]) -> list[Hit]:
    first: dict[str, Hit] = {}
    for hit in hits:
        first.setdefault(hit.url, hit)
    return list(first.values())
