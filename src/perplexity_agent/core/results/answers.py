"""Search results and cited answers."""

from typing import Annotated, Literal, Self

from pydantic import PlainSerializer

from perplexity_agent.core.results import ChatUsage, Result, Source, Untrusted, Usage, texts_of
from perplexity_agent.core.shortening import Stage, cutting
from perplexity_agent.core.text.jsontext import Json


class SearchResults(Result):
    id: str
    results: list[Source]
    usage: Annotated[Usage, PlainSerializer(Usage.as_cost)]

    def untrusted(self) -> Untrusted:
        return texts_of(self.results)

    def shortening(self) -> list[Stage]:
        return [cutting("results.*.snippet"), *super().shortening(), cutting("results.*.title", floor=60)]


class Answer(Result):
    """An answer in which `[n]` is `sources[n - 1]`. Its JSON has the shape of a chat completion."""

    id: str
    """Give it as `previous_response_id` to ask a follow-up."""
    created: int
    model: str
    text: str
    finish_reason: Literal["stop", "length"]
    sources: list[Source]
    """Those that are cited; or, if none is, all that were retrieved."""
    usage: ChatUsage

    def to_json(self) -> Json:
        value = super().to_json()
        message = {"role": "assistant", "content": value.pop("text")}
        choice = {"index": 0, "finish_reason": value.pop("finish_reason"), "message": message}
        completion = {
            "id": value.pop("id"),
            "object": "chat.completion",
            "created": value.pop("created"),
            "model": value.pop("model"),
            "choices": [choice],
            "citations": [source.url for source in self.sources],
            "search_results": value.pop("sources"),
            "usage": value.pop("usage"),
        }
        return value | completion

    @classmethod
    def from_json(cls, value: Json) -> Self:
        [choice] = value["choices"]
        said = {"text": choice["message"]["content"], "finish_reason": choice["finish_reason"]}
        return super().from_json({**value, **said, "sources": value["search_results"]})

    def untrusted(self) -> Untrusted:
        return [(None, self.text), *texts_of(self.sources)]

    def shortening(self) -> list[Stage]:
        cites = f"[{len(self.sources)}]" in self.text
        return [
            cutting("search_results.*.snippet"),
            *super().shortening(),
            cutting("search_results.*.title", floor=60),
            *([] if cites else [cutting("citations", "search_results")]),
            cutting("choices.*.message.content", floor=200),
        ]
