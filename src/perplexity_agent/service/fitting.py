"""Shrinks a result to the output budget, keeping its shape and giving up the least valuable parts first."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from typing import Any

from perplexity_agent.core.calls import FLAGS
from perplexity_agent.core.text.jsontext import Json, dumps, member, objects, string

Stage = Callable[[Json, int], Json]
"""Shrinks one part of a result to a size, from 0 up."""


def _cutting(*paths: str, floor: int = 0, mark: str = "…") -> Stage:
    """Cuts every string or list at these paths to the same length. In a path, `*` is each item of a list."""

    def stage(result: Json, size: int) -> Json:
        for path in paths:
            result = _cut(result, path.split("."), floor + size, mark)
        return result

    return stage


def _cut(value: Any, path: list[str], size: int, mark: str) -> Any:
    if not path:
        if not isinstance(value, str | list) or len(value) <= size:
            return value
        return value[:size] if isinstance(value, list) or not size else value[: size - len(mark)] + mark
    if path[0] == "*" and isinstance(value, list):
        return [_cut(item, path[1:], size, mark) for item in value]
    if isinstance(value, dict) and path[0] in value:
        return {**value, path[0]: _cut(value[path[0]], path[1:], size, mark)}
    return value


def _fewer_uncited(result: Json, size: int) -> Json:
    """Keeps every source that the answer or the report cites, and `size` of the others in each list."""
    claims = objects(member(result, "report", "claims"))
    markers = re.findall(r"\[[^\[\]]{1,80}\]", string(result, "output_text"))
    cited = {url for claim in claims for url in claim.get("supporting_urls", ())}
    cited |= set(re.findall(r"\d+", "".join(markers)))

    def fewer(holder: Any, name: str) -> Any:
        if not (sources := objects(member(holder, name))):
            return holder
        spare = [each for each in sources if not cited & {str(each.get("id")), string(each, "url")}][size:]
        dropped = set(map(id, spare))
        return {**holder, name: [each for each in sources if id(each) not in dropped]}

    if isinstance(output := result.get("output"), list):
        return {**result, "output": [fewer(fewer(item, "results"), "contents") for item in output]}
    answer = "".join(string(choice, "message", "content") for choice in objects(result.get("choices")))
    # A completion lists uncited sources only when it cites none, and then its last has no marker.
    if "citations" in result and f"[{len(result['citations'])}]" not in answer:
        return _cutting("citations", "search_results")(result, size)
    return dict(fewer(result, "sources"))


_SOURCES = ("results", "search_results", "sources", "contents")
_ITEMS = ("output.*", "events.*", "events.*.item", "events.*.response.output.*")
_ITEM_SOURCES = [f"{item}.{kind}" for item in _ITEMS for kind in ("results", "contents")]
_EVIDENCE = ("results.*.evidence", "report.claims.*.evidence")
_STAGES = (
    _cutting(
        *(f"{sources}.*.snippet" for sources in (*_SOURCES, *_ITEM_SOURCES)),
        *(f"{sources}.*.content" for sources in _ITEM_SOURCES),
        "contents.*.text",
    ),
    _cutting("events"),
    # `output_text` holds the same text as the message.
    _cutting("output.*.content.*.text", "function_rounds.*.output", "function_rounds.*.arguments"),
    _cutting(*_EVIDENCE, f"security_flags.{FLAGS}", floor=1),
    _cutting(*(f"{sources}.*.title" for sources in (*_SOURCES, *_ITEM_SOURCES)), floor=60),
    _cutting(
        "question",
        "subquestions.*",
        "results.*.claim",
        "results.*.reasons.*",
        "errors.*.message",
        "warnings.*",
        floor=200,
    ),
    _fewer_uncited,
    # Unmarked, since the start of a verbatim quote is still verbatim.
    _cutting(*(f"{evidence}.*.quote" for evidence in _EVIDENCE), floor=80, mark=""),
    _cutting("choices.*.message.content", "output_text", "report.answer", "report.key_findings.*", floor=200),
    _cutting("output.*.results", "sources", "error.errors"),
    _cutting("error.message", floor=200),
)


def fit(result: Json, limit: int, handles: Json) -> Json:
    """The result with `handles` before it, in at most `limit` characters of JSON."""
    shrunk = handles | {name: value for name, value in result.items() if name not in handles}
    for stage in _STAGES:
        if len(dumps(smallest := stage(shrunk, 0))) <= limit:
            return _largest(partial(stage, shrunk), limit)
        shrunk = smallest
    preview = dumps(result)
    return _largest(lambda size: {**handles, "content": preview[:size]}, limit)


def _largest(build: Callable[[int], Json], limit: int) -> Json:
    return build(max(bisect_right(range(limit), limit, key=lambda size: len(dumps(build(size)))) - 1, 0))
