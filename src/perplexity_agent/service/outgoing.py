"""Makes results and streamed events safe to show: flagged, cleaned and redacted."""

from collections.abc import Iterator
from typing import Any

from perplexity_agent.core.calls import FLAGS, Delta, Event, Progress, Sink
from perplexity_agent.core.text import injection
from perplexity_agent.core.text.jsontext import MAX_DEPTH, Json, member, present, string
from perplexity_agent.core.text.scrub import Scrubber, StreamScrubber

_FIRST = ("truncated", "retrieve_key", "job_id", "warnings", "security_flags")
_MOST_FLAGS = 20
_SHORTEST_INSTRUCTION = 8
# The caller's own words, ours, and copies of text that is scanned elsewhere in the result.
_UNSCANNED = {
    "question", "subquestions", "warnings", "security_flags", "events", "output_text", "usage",
    "id", "url", "date", "last_updated", "type", "status",
}  # fmt: skip


def make_safe(result: Json, scrubber: Scrubber, *, scan: bool) -> Json:
    # Scanned before it is cleaned, since the characters that cleaning drops can spell instructions.
    flags = [
        *(member(result, "security_flags", FLAGS) or ()),
        *(_flags(result, None, scrubber) if scan else ()),
    ]
    if flags:
        distinct = {(flag["pattern"], flag.get("url")): flag for flag in flags}
        result = {**result, "security_flags": {FLAGS: list(distinct.values())[:_MOST_FLAGS]}}
    return dict(scrubber.json(result))


def with_warnings(result: Json, warnings: list[str]) -> Json:
    return (
        {**result, "warnings": list(dict.fromkeys([*result.get("warnings", ()), *warnings]))}
        if warnings
        else result
    )


def arranged(result: Json) -> Json:
    """Handles, warnings and flags first, where a client that cuts a result short still shows them."""
    first = {name: result[name] for name in _FIRST if result.get(name)}
    return first | {name: value for name, value in result.items() if name not in _FIRST}


def _flags(value: Any, url: str | None, scrubber: Scrubber, depth: int = 0) -> Iterator[Json]:
    if isinstance(value, str):
        if len(value) >= _SHORTEST_INSTRUCTION and injection.scan(value):
            # Again after redacting, or an excerpt could end in half a secret.
            for finding in injection.scan(scrubber.redact(value)):
                yield present(pattern=finding.pattern, url=url, excerpt=finding.excerpt)
    elif isinstance(value, dict) and depth <= MAX_DEPTH:
        url = string(value, "url") or url
        for name, item in value.items():
            if name not in _UNSCANNED:
                yield from _flags(item, url, scrubber, depth + 1)
    elif isinstance(value, list) and depth <= MAX_DEPTH:
        for item in value:
            yield from _flags(item, url, scrubber, depth + 1)


class SafeSink:
    def __init__(self, sink: Sink, scrubber: Scrubber) -> None:
        self._sink = sink
        self._scrubber = scrubber
        self._stream = StreamScrubber(scrubber)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._sink(Progress(self._scrubber.text(event.message)))
        elif text := self._stream.feed(event.text):
            self._sink(Delta(text))

    def flush(self) -> None:
        if text := self._stream.flush():
            self._sink(Delta(text))
