"""`responses_create`, `responses_retrieve`, `registered_function_call` and `finance_search`."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, TypeAdapter, WithJsonSchema, model_validator

from perplexity_agent.core.errors import InvalidArguments
from perplexity_agent.core.text.jsontext import Json, string
from perplexity_agent.perplexity import levels
from perplexity_agent.perplexity.requests import AgentRequest
from perplexity_agent.service import finance, responses
from perplexity_agent.service.agent_inputs import TOOL_KINDS, AgentTool, Item, as_items
from perplexity_agent.service.arguments import Arguments, decoded
from perplexity_agent.service.fields import (
    COMMAS,
    NOT_BLANK,
    ONE_OR_MANY,
    Handle,
    OutputTokens,
    Reasoning,
    ResponseFormat,
    Text,
)
from perplexity_agent.service.tool import Call, Tool, always

_LAZY: Any = {"defer_build": True}
_TEXT: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(max_length=1_000_000), NOT_BLANK], config=_LAZY)
_ITEMS: TypeAdapter[list[Json]] = TypeAdapter(
    Annotated[list[Item], Field(min_length=1, max_length=500)], config=_LAZY
)
_AS_STRING = WithJsonSchema({"type": "string"})


def _input(value: Any) -> str | list[Json]:
    items = as_items(value) if isinstance(value, str) else value
    return _ITEMS.validate_python(items) if isinstance(items, list) else _TEXT.validate_python(value)


def _model(name: str) -> str:
    if not levels.is_model(name := name.strip().lower()):
        raise ValueError("it must be provider/model, such as openai/gpt-6-luna; for a level, use effort")
    return name


def _choice(value: Any) -> str | Json:
    if isinstance(value := decoded(value), str):
        word = value.strip()
        if word.lower() in ("auto", "none", "required"):
            return word.lower()
        value = {"type" if word.lower() in TOOL_KINDS else "name": word}
    if (name := string(value, "name")) and value.keys() <= {"type", "name"}:
        return {"name": name}
    if (kind := string(value, "type").lower()) in TOOL_KINDS.keys() - {"function"} and len(value) == 1:
        return {"type": kind}
    raise ValueError('use auto, none, required, {"type": TOOL} or {"name": FUNCTION}')


Model = Annotated[str, AfterValidator(_model)]
Effort = Annotated[str, AfterValidator(levels.effort)]
Hints = Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=50), COMMAS]


class ResponsesCreate(Arguments):
    input: Annotated[Any, PlainValidator(_input), _AS_STRING] = Field(
        description='Text, or a JSON array of items: [{"role":"user","content":['
        '{"type":"input_text","text":"…"},{"type":"input_image","image_url":"https://… or data:…"},'
        '{"type":"input_file","file_url":"https://…"}]}]. To answer a function_call, resend the history, '
        'the call and {"type":"function_call_output","call_id":"…","output":"…"}.'
    )
    model: Model | None = Field(None, description="provider/model. It searches only if given tools.")
    models: Annotated[list[Model], Field(max_length=5), COMMAS] = Field([], description="A fallback chain.")
    effort: Effort | None = Field(
        None, description="fast (used if no model is named), low, medium, high or xhigh."
    )
    preset: Effort | None = Field(None, description="The old name of effort.")
    instructions: str | None = Field(
        None, max_length=100_000, description="Replaces the level's system prompt, citation rules included."
    )
    reasoning: Reasoning | None = None
    response_format: ResponseFormat | None = None
    tools: Annotated[list[AgentTool], ONE_OR_MANY] = Field(
        [],
        max_length=128,
        description='Such as {"type":"web_search","filters":{…}}, fetch_url, finance_search, people_search, '
        'image_search, or {"type":"function","name":"…","description":"…","parameters":{…}}.',
    )
    tool_choice: Annotated[Any, PlainValidator(_choice), _AS_STRING] = Field(
        None, description="auto, none, required, a tool's type or a function's name."
    )
    max_output_tokens: OutputTokens | None = None
    max_steps: int | None = Field(None, ge=1, le=500)
    temperature: float | None = Field(None, ge=0, le=2)
    store: bool = Field(True, description="Keep it for responses_retrieve.")
    previous_response_id: Handle | None = None
    stream: bool = Field(False, description="Also return the stream's events.")
    background: bool = Field(False, description="Return at once with a job_id.")
    auto_execute_functions: bool = Field(
        False, description="Run the server's registered functions and go on."
    )

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.effort and self.preset and self.effort != self.preset:
            raise ValueError("effort and preset are the same thing and disagree; give only effort")
        if self.model and self.models:
            raise ValueError("give model or models, not both")
        if self.background and not self.store:
            raise ValueError("a background run with store: false could never be collected; drop one of them")
        names = [tool["name"] for tool in self.tools if tool["type"] == "function"]
        if len(set(names)) < len(names):
            raise ValueError("two functions in tools have the same name")
        forced = string(self.tool_choice, "name") or string(self.tool_choice, "type")
        if forced and forced not in {*names, *self.request().tool_types} and not self.auto_execute_functions:
            raise ValueError(f"tool_choice names {forced[:64]}, which is not in tools; add it there")
        return self

    def request(self) -> AgentRequest:
        return AgentRequest(
            self.input,
            effort=self.effort or self.preset or (None if self.model or self.models else "fast"),
            model=self.model,
            models=tuple(self.models),
            instructions=self.instructions,
            reasoning_effort=self.reasoning.effort if self.reasoning else None,
            json_schema=self.response_format.upstream() if self.response_format else None,
            tools=tuple(self.tools),
            tool_choice=self.tool_choice,
            max_output_tokens=self.max_output_tokens,
            max_steps=self.max_steps,
            temperature=self.temperature,
            store=self.store,
            previous_response_id=self.previous_response_id,
            background=self.background,
            events=self.stream,
        )


class ResponsesRetrieve(Arguments):
    response_id: Handle


class FunctionCall(Arguments):
    name: Handle
    arguments: Json = Field({})


class FinanceSearch(Arguments):
    query: Text
    categories: Hints = Field([], description="Hints, such as quote or earnings.")
    tickers: Hints = Field([], description="Hints, such as AAPL.")
    model: Model | None = Field(None, description="provider/model.")


async def _create(call: Call, given: ResponsesCreate) -> Json:
    buyer, may_execute = call.buyer(), REGISTERED_FUNCTION_CALL.name in call.offered
    if given.auto_execute_functions and not may_execute:
        buyer.job.warn("auto_execute_functions did nothing, because no registered functions are on offer.")
    functions = call.services.functions if given.auto_execute_functions and may_execute else None
    forced = string(given.tool_choice, "name")
    if forced and forced not in (functions or ()) and all(tool.get("name") != forced for tool in given.tools):
        raise InvalidArguments(f"tool_choice names {forced[:64]}, which is neither in tools nor registered.")
    return await responses.create(buyer, given.request(), functions)


async def _retrieve(call: Call, given: ResponsesRetrieve) -> Json:
    return await responses.retrieve(
        call.services.responses, call.services.client, call.caller, given.response_id
    )


async def _call_function(call: Call, given: FunctionCall) -> Json:
    return {"name": given.name, "output": await call.services.functions.call(given.name, given.arguments)}


async def _finance(call: Call, given: FinanceSearch) -> Json:
    model = given.model or call.services.settings.synthesis_model
    return await responses.create(
        call.buyer(), finance.request(given.query, given.categories, given.tickers, model)
    )


RESPONSES_CREATE = Tool(
    "responses_create",
    "Perplexity's Agent API in full: any model, images and files, structured output, built-in tools and "
    "your own functions. Use it when sonar_ask is not enough. Returns the raw response and output_text, in "
    "which [n] is the search result with id n. From 3 s and $0.002 (fast) to minutes and $1 (high).",
    ResponsesCreate,
    _create,
    paid=always,
    read_only=False,
)
RESPONSES_RETRIEVE = Tool(
    "responses_retrieve",
    "Read one of your earlier responses by id, for up to 30 days; an unfinished one is refreshed. Instant "
    "and free.",
    ResponsesRetrieve,
    _retrieve,
)
REGISTERED_FUNCTION_CALL = Tool(
    "registered_function_call",
    "Run one of the functions that this server's operator has registered. Free; 30 s at most.",
    FunctionCall,
    _call_function,
    read_only=False,
    destructive=True,
)
FINANCE_SEARCH = Tool(
    "finance_search",
    "Answer a question on stocks, earnings or other market data from Perplexity's finance sources. Returns a "
    "response like responses_create. About 10 s and $0.01-0.03.",
    FinanceSearch,
    _finance,
    paid=always,
    cached=True,
)
