"""Shrinks a result to the output budget while keeping its shape, giving up the least valuable parts first."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from perplexity_agent.text.jsontext import Json, dumps


@dataclass(frozen=True)
class _Stage:
    """Cuts every string or list at one of `paths` to the same length, but not below `floor`."""

    paths: tuple[str, ...]
    floor: int = 0
    mark: str = "…"


_RESULTS = ("output", "events.item", "events.response.output")
_STAGES = (
    _Stage(
        (
            *(f"{holder}.snippet" for holder in ("results", "search_results", "sources")),
            *(
                f"{holder}.{kind}.snippet"
                for holder in (*_RESULTS, "events")
                for kind in ("results", "contents")
            ),
            *(f"{holder}.results.content" for holder in _RESULTS),
            "contents.text",
        )
    ),
    _Stage(("events",)),
    # `output_text` holds the same text.
    _Stage(("output.content.text", "function_rounds.output", "function_rounds.arguments")),
    _Stage(
        ("results.evidence", "report.claims.evidence", "security_flags.possible_prompt_injection_patterns"), 1
    ),
    _Stage(
        ("results.title", "search_results.title", "sources.title", "output.results.title", "contents.title"),
        60,
    ),
    _Stage(
        ("question", "subquestions.", "results.claim", "results.reasons.", "errors.message", "warnings."), 200
    ),
    # Uncited sources: a report's claims carry their own URLs.
    _Stage(("sources",)),
    # Unmarked, since the start of a verbatim quote is still verbatim.
    _Stage(("results.evidence.quote", "report.claims.evidence.quote"), 80, mark=""),
    _Stage(("choices.message.content", "output_text", "report.answer", "report.key_findings."), 200),
    _Stage(("output.results", "output.contents")),
    _Stage(("error.errors",)),
    _Stage(("error.message",), 200),
)


def fit(result: Json, limit: int, handles: Json) -> Json:
    """The result with `handles` before it, in at most `limit` characters of JSON."""
    shrunk = handles | {name: value for name, value in result.items() if name not in handles}
    for stage in _STAGES:
        smallest = _cut_all(shrunk, stage, stage.floor)
        if len(dumps(smallest)) <= limit:
            return _largest(lambda size: _cut_all(shrunk, stage, stage.floor + size), limit)  # noqa: B023
        shrunk = smallest
    preview = dumps(result)
    return _largest(lambda size: {**handles, "content": preview[:size]}, limit)


def _largest(build: Callable[[int], Json], limit: int) -> Json:
    return build(max(bisect_right(range(limit), limit, key=lambda size: len(dumps(build(size)))) - 1, 0))


def _cut_all(value: Json, stage: _Stage, size: int) -> Json:
    for path in stage.paths:
        value = _cut(value, path.split("."), size, stage.mark)
    return value


def _cut(value: Any, path: list[str], size: int, mark: str) -> Any:
    """Lists on the way are looked into. One at the end is itself cut, unless the path ends in a dot."""
    if path and isinstance(value, list):
        return [_cut(item, path, size, mark) for item in value]
    if path and path[0]:
        if isinstance(value, dict) and path[0] in value:
            return {**value, path[0]: _cut(value[path[0]], path[1:], size, mark)}
        return value
    if not isinstance(value, str | list) or len(value) <= size:
        return value
    return value[:size] if isinstance(value, list) or not size else value[: size - len(mark)] + mark
