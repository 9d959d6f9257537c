"""`sonar_ask` and `ask_perplexity`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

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
from perplexity_agent.service.arguments import Arguments, Request
from perplexity_agent.service.citations import Cited, renumber
from perplexity_agent.service.fields import FilteredQuestion, Handle, OutputTokens, Reasoning, ResponseFormat
from perplexity_agent.service.operation import WEB_TEXT, Operation

_MAX_CONVERSATION_CHARS = 200_000
# A level has citation rules of its own, which `instructions` would replace. A direct model has none.
_CITATION_RULES = (
    "Answer from the web search results. After each sentence that relies on a result, put that result's id "
    "in square brackets, as in [3]. Say so where the results do not answer the question."
)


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


Model = Annotated[str, AfterValidator(route)]


class SonarAsk(FilteredQuestion):
    model: Model = Field(
        default="sonar",
        validate_default=True,
        description="A Sonar name, an effort level (fast, low, medium, high) or provider/model.",
    )
    system_prompt: str | None = Field(default=None, max_length=4096, description="Guidance on tone or form.")
    reasoning: Reasoning | None = None
    response_format: ResponseFormat | None = None
    max_output_tokens: OutputTokens | None = None
    previous_response_id: Handle | None = Field(
        default=None, description="An earlier answer's id, for a follow-up."
    )

    @property
    def owned_response(self) -> str | None:
        return self.previous_response_id


class Message(Arguments):
    role: Literal["system", "user", "assistant"]
    content: str

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.role == "user" and not self.content.strip():
            raise ValueError("a user message is empty")
        return self


class AskPerplexity(Request):
    model: Model = Field(description="As in sonar_ask, such as sonar.")
    messages: list[Message] = Field(min_length=1, max_length=100, kw_only=False)

    @model_validator(mode="after")
    def _is_a_conversation(self) -> Self:
        if self.messages[-1].role != "user":
            raise ValueError("messages must end with a user message")
        if (size := sum(len(message.content) for message in self.messages)) > _MAX_CONVERSATION_CHARS:
            raise ValueError(f"messages hold {size:,} characters, over the limit of 200,000; drop the oldest")
        return self


async def _ask(given: SonarAsk, buyer: Buyer) -> Answer:
    guidance = [{"role": "system", "content": given.system_prompt}] if given.system_prompt else []
    question = Question(
        [*guidance, {"role": "user", "content": given.question}],
        given.model,
        given.filters(),
        given.reasoning.effort if given.reasoning else None,
        given.response_format.upstream() if given.response_format else None,
        given.max_output_tokens,
        given.previous_response_id,
    )
    return await answer(buyer, question)


async def _converse(given: AskPerplexity, buyer: Buyer) -> Answer:
    messages = [message.model_dump() for message in given.messages if message.content.strip()]
    return await answer(buyer, Question(messages, given.model))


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


ASK = Operation(
    "sonar_ask",
    "Ask the web",
    SonarAsk,
    _ask,
    "Answer a question from a live web search, with citations: [n] is citations[n-1]. The first choice for "
    "a factual or current question. sonar and sonar-pro are now the same level (fast): about 3 s and "
    "$0.002. sonar-reasoning-pro (low) can also read pages: seconds, under $0.01. medium: about 40 s, "
    "$0.02. sonar-deep-research (high): minutes, up to $1. For claims checked against their sources use "
    "deep_research." + WEB_TEXT,
    activity="asking Perplexity",
    paid=True,
)
CHAT = Operation(
    "ask_perplexity",
    "Ask in a conversation",
    AskPerplexity,
    _converse,
    "sonar_ask for a whole conversation: give up to 100 messages, ending with the user's. The same result, "
    "time and cost." + WEB_TEXT,
    activity="asking Perplexity",
    paid=True,
)
