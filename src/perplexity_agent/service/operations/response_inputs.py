"""The input items and tools that `responses_create` accepts. Only fields that are named here go upstream."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from perplexity_agent.core.text.jsontext import Json, dumps, present, string
from perplexity_agent.service.arguments import Arguments, decoded
from perplexity_agent.service.fields import COMMAS, NOT_BLANK, Country, DatedFilters, Text
from perplexity_agent.service.functions import MAX_BYTES, check_name

_MAX_TEXT_CHARS = 1_000_000
_MAX_ATTACHMENT_BYTES = 5 * 1024 * 1024
_BASE64 = re.compile(r"[A-Za-z0-9+/=_\s-]+")


def _https(url: str) -> str:
    if len(url) > 8192 or not re.fullmatch(r"https://\S+", url):
        raise ValueError("it must be an https:// URL")
    return url


def _attachment(data: str) -> str:
    encoded = data.partition(";base64,")[2] if data.startswith("data:") else data
    if (size := len(encoded) * 3 // 4) > _MAX_ATTACHMENT_BYTES:
        raise ValueError(f"it is {size:,} bytes, over the limit of 5 MiB; shrink it or give an https:// URL")
    if not _BASE64.fullmatch(encoded):
        raise ValueError("it must be base64, or a data: URL that holds base64")
    return data


def _image(url: str) -> str:
    if url.startswith("data:image/"):
        return _attachment(url)
    if url.startswith("data:"):
        raise ValueError("a data: URL must have an image type, such as data:image/png;base64,")
    return _https(url)


def _output(value: Any) -> str:
    text = value if isinstance(value, str) else dumps(value)
    if len(text.encode("utf-8", "replace")) > MAX_BYTES:
        raise ValueError("it is over the limit of 64 KiB; send less")
    return text


def _one_of(kinds: Mapping[str, type["Piece"]], value: Any, default: str = "") -> Json:
    """Validate an object by the model that its `type` names, and return what goes upstream."""
    value = decoded(value)
    kind = string(value, "type").lower() or default
    if kind not in kinds or not isinstance(value, dict):
        raise ValueError(f"it must be an object whose type is one of {', '.join(kinds)}")
    fields = {name: item for name, item in value.items() if name != "type"}
    return {"type": kind, **kinds[kind].model_validate(fields).upstream()}


class Piece(Arguments):
    def upstream(self) -> Json:
        return self.model_dump(exclude_none=True)


class _TextPart(Piece):
    text: Annotated[str, Field(max_length=_MAX_TEXT_CHARS), NOT_BLANK]


class _ImagePart(Piece):
    image_url: Annotated[str, AfterValidator(_image)]
    detail: str | None = Field(default=None, exclude=True)  # OpenAI's, which upstream would refuse.


class _FilePart(Piece):
    filename: str | None = Field(default=None, max_length=255)
    file_data: Annotated[str, AfterValidator(_attachment)] | None = None
    file_url: Annotated[str, AfterValidator(_https)] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.file_url) == bool(self.file_data) or (self.file_data and not self.filename):
            raise ValueError("give either file_url, or filename and file_data")
        return self


_PART_KINDS: dict[str, type[Piece]] = {
    "input_text": _TextPart,
    "input_image": _ImagePart,
    "input_file": _FilePart,
}
_Part = Annotated[Json, BeforeValidator(lambda value: _one_of(_PART_KINDS, value))]


class _Echoed(Piece):
    """Callers replay output items as they got them, so these two are accepted, and dropped."""

    id: str | None = Field(default=None, exclude=True)
    status: str | None = Field(default=None, exclude=True)


class _PartsMessage(_Echoed):
    role: Literal["user", "assistant", "system", "developer"]
    content: list[_Part] = Field(min_length=1, max_length=50)


class _Message(_Echoed):
    role: Literal["user", "assistant", "system", "developer"]
    content: Annotated[str, Field(max_length=_MAX_TEXT_CHARS), NOT_BLANK]


class _FunctionCall(_Echoed):
    call_id: Text
    name: Annotated[str, AfterValidator(check_name)]
    arguments: Annotated[str, BeforeValidator(_output)]
    thought_signature: str | None = Field(default=None, max_length=_MAX_TEXT_CHARS)


class _FunctionOutput(_Echoed):
    call_id: Text
    output: Annotated[str, BeforeValidator(_output)]
    name: Text | None = None
    thought_signature: str | None = Field(default=None, max_length=_MAX_TEXT_CHARS)


def _item(value: Any) -> Json:
    value = decoded(value)
    content = value.get("content") if isinstance(value, dict) else None
    if (
        isinstance(content, list)
        and content
        and all(string(part, "type") == "output_text" for part in content)
    ):
        # An earlier answer, replayed as it came.
        value = {"role": value.get("role"), "content": "".join(string(part, "text") for part in content)}
    message = (
        _PartsMessage if isinstance(value, dict) and isinstance(value.get("content"), list) else _Message
    )
    kinds: dict[str, type[Piece]] = {
        "message": message,
        "function_call": _FunctionCall,
        "function_call_output": _FunctionOutput,
    }
    return _one_of(kinds, value, "message")


def as_items(text: str) -> list[Any] | None:
    """The items that a string spells, if it is an array of recognisable ones. Other text is a question."""
    items = decoded(text)
    kinds = ("message", "function_call", "function_call_output")
    recognised = isinstance(items, list) and all(
        string(item, "type") in kinds or (string(item, "role") and "content" in item) for item in items
    )
    return items if items and recognised else None


Item = Annotated[Json, BeforeValidator(_item)]


class _Location(Arguments):
    country: Country | None = None
    region: Text | None = None
    city: Text | None = None
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)


class _TokenLimits(Piece):
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    max_tokens_per_page: int | None = Field(default=None, ge=1, le=1_000_000)


class _WebSearch(_TokenLimits):
    search_type: Literal["web", "fast"] | None = None
    max_results: int | None = Field(default=None, ge=1, le=50)
    search_context_size: Literal["low", "medium", "high"] | None = None
    user_location: _Location | None = None
    filters: DatedFilters | None = Field(default=None, exclude=True)

    def upstream(self) -> Json:
        return present(
            **super().upstream(), filters=self.filters.filters().body() or None if self.filters else None
        )


class _FetchUrl(Piece):
    max_urls: int | None = Field(default=None, ge=1, le=10)


class _ImageFilters(Arguments):
    domain_filter: Annotated[list[Text], Field(max_length=20), COMMAS] | None = None
    format_filter: Annotated[list[Text], Field(max_length=20), COMMAS] | None = None
    safe_search: bool | None = None


class _ImageSearch(Piece):
    max_results: int | None = Field(default=None, ge=1, le=50)
    filters: _ImageFilters | None = None


class _Mcp(Piece):
    server_label: str = Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")
    server_url: Annotated[str, AfterValidator(_https)]
    authorization: Text | None = None
    headers: dict[Text, Text] | None = Field(default=None, max_length=32)
    allowed_tools: list[Text] | None = Field(default=None, max_length=256)
    defer_loading: bool | None = None
    require_approval: Literal["always", "never"] | None = None


class _Function(Piece):
    name: Annotated[str, AfterValidator(check_name)]
    description: str | None = Field(default=None, max_length=16_384)
    parameters: Json | None = None
    strict: bool | None = None


TOOL_KINDS: dict[str, type[Piece]] = {
    "web_search": _WebSearch,
    "fetch_url": _FetchUrl,
    "finance_search": Piece,
    "people_search": _TokenLimits,
    "image_search": _ImageSearch,
    "function": _Function,
    "sandbox": Piece,
    "mcp": _Mcp,
}
AgentTool = Annotated[Json, BeforeValidator(lambda value: _one_of(TOOL_KINDS, value))]
