"""`sonar_ask` and `ask_perplexity`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from perplexity_agent.core.results.answers import Answer
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.service.answers import Question, answer, route
from perplexity_agent.service.arguments import Arguments, Request
from perplexity_agent.service.fields import FilteredQuestion, Handle, OutputTokens, Reasoning, ResponseFormat
from perplexity_agent.service.operation import WEB_TEXT, Operation

_MAX_CONVERSATION_CHARS = 200_000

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
