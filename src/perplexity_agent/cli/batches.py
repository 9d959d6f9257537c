"""Checks a whole document with as many `verify_claims` calls as that tool's limits call for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from perplexity_agent.claims import Support
from perplexity_agent.claims.documents import CitedSentence
from perplexity_agent.core.calls import FLAGS, PERSON, Progress, Sink
from perplexity_agent.core.errors import RateLimited
from perplexity_agent.core.text.clean import clean, shorten
from perplexity_agent.core.text.jsontext import Json, member
from perplexity_agent.service.outgoing import arranged
from perplexity_agent.service.research import MAX_CLAIMS, MAX_URLS, MAX_URLS_PER_CLAIM
from perplexity_agent.service.runtime import Runtime

_LONGEST_CLAIM, _LONGEST_URL = 4096, 8192
_WORST_FIRST = ("unreachable", "unlikely", "unclear", "likely")

Piece = tuple[int, CitedSentence]
"""A sentence's position, and the sentence with no more sources than one claim may have."""


async def verify_all(
    runtime: Runtime, file: str, sentences: Sequence[CitedSentence], checker: str, sink: Sink
) -> Json:
    replies, best = [], dict[int, Json]()
    for batch in _batches(sentences):
        sink(
            Progress(
                f"checking sentences {len(best) + 1} to {len(best.keys() | dict(batch))} of {len(sentences)}"
            )
        )
        replies.append(await _check(runtime, batch, checker, sink))
        for (position, _), verdict in zip(batch, replies[-1]["results"], strict=True):
            best[position] = max(best.get(position, verdict), verdict, key=_strength)
    results = [{"line": each.line, "urls": each.urls, **best[at]} for at, each in enumerate(sentences)]
    counts = {name: sum(each["support"] == name for each in results) for name in get_args(Support)}
    flags = [flag for reply in replies for flag in member(reply, "security_flags", FLAGS) or ()]
    whole = {
        "warnings": list(dict.fromkeys(each for reply in replies for each in reply.get("warnings", ()))),
        "security_flags": flags and {FLAGS: list({str(flag): flag for flag in flags}.values())},
        "file": file,
        "checker": "model" if any(reply["checker"] == "model" for reply in replies) else "lexical",
        "summary": {"total": len(results), **counts},
        "results": results,
        "dead_links": _dead_links(sentences, replies),
        **_usage(replies),
        **({"simulated": True} if runtime.simulated else {}),
    }
    return arranged(runtime.scrubber.json(whole))


def _batches(sentences: Sequence[CitedSentence]) -> Iterator[list[Piece]]:
    pieces = [
        (position, replace(sentence, urls=sentence.urls[start : start + MAX_URLS_PER_CLAIM]))
        for position, sentence in enumerate(sentences)
        for start in range(0, len(sentence.urls), MAX_URLS_PER_CLAIM)
    ]
    batch: list[Piece] = []
    # Sentences that cite the same page go together, since each call fetches its pages anew.
    for piece in sorted(pieces, key=lambda piece: piece[1].urls):
        urls = {url for _, sentence in [*batch, piece] for url in sentence.urls}
        if len(batch) == MAX_CLAIMS or len(urls) > MAX_URLS:
            yield batch
            batch = []
        batch.append(piece)
    if batch:
        yield batch


async def _check(runtime: Runtime, batch: list[Piece], checker: str, sink: Sink) -> Json:
    claims = [
        {
            "claim": shorten(clean(each.text), _LONGEST_CLAIM),
            "urls": [url[:_LONGEST_URL] for url in each.urls],
        }
        for _, each in batch
    ]
    arguments = {"claims": claims, "checker": checker}
    while True:
        try:
            return (await runtime.pipeline.call("verify_claims", arguments, PERSON, sink)).unwrap()
        except RateLimited as error:
            sink(Progress("waiting for the rate limit"))
            await runtime.services.clock.sleep(error.details.get("retry_after_s", 1))


def _strength(verdict: Json) -> tuple[int, float]:
    return _WORST_FIRST.index(verdict["support"]), verdict["score"]


def _dead_links(sentences: Sequence[CitedSentence], replies: list[Json]) -> list[Json]:
    errors = {error["url"]: error for reply in replies for error in reply.get("errors", ())}
    lines: dict[str, set[int]] = {}
    for sentence in sentences:
        for url in sentence.urls:
            lines.setdefault(clean(url[:_LONGEST_URL]), set()).add(sentence.line)
    return [{**errors[url], "lines": sorted(lines[url])} for url in lines if url in errors]


def _usage(replies: list[Json]) -> Json:
    costs = [cost for reply in replies if (cost := member(reply, "usage", "cost"))]
    total = {"total_cost": round(sum(cost["total_cost"] for cost in costs), 6)}
    estimated = {"estimated": True} if any(cost.get("estimated") for cost in costs) else {}
    return {"usage": {"cost": total | estimated}} if costs else {}
