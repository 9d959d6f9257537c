"""Runs deep research, and writes up its result with each claim's verdict and quote."""

from collections.abc import Iterator

from perplexity_agent.core.text.counts import counted, dollars
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.store.spaces import Body, Source
from perplexity_agent.tui.spaces.errands import flags_in
from perplexity_agent.tui.spaces.prose import link
from perplexity_agent.tui.spaces.turn import Turn

_MARKS = {"likely": "✓", "unlikely": "✗"}


async def research(turn: Turn, question: str) -> None:
    result = await turn.errands.research(question)
    sources = [Source(each["title"], each["url"]) for each in result["sources"]]
    text = "\n\n".join(_sections(result, sources))
    body = Body(text, sources, flags_in(result), result.get("warnings", []))
    await turn.put_tab("report", f"report:{question}", question, body)
    checks = result["validation_report"]
    flagged = len({flag["claim"] for flag in checks["flagged"]})
    await turn.say(
        f"The report has {counted(checks['total_claims'], 'claim')} from {counted(len(sources), 'source')}, "
        f"with {flagged or 'none'} flagged. It cost {dollars(result['usage']['cost']['total_cost'])}."
    )


def _sections(result: Json, sources: list[Source]) -> Iterator[str]:
    report, flagged = result["report"], result["validation_report"]["flagged"]
    numbers = {canonical(source.url): number for number, source in enumerate(sources, 1)}
    yield report["answer"]
    yield from _listed("Key findings", [f"- {escape(each)}" for each in report["key_findings"]])
    if report["claims"]:
        yield "## Claims"
    for claim in report["claims"]:
        yield from _claim(claim, [flag for flag in flagged if flag["claim"] == claim["claim"]], numbers)
    claimed = {claim["claim"] for claim in report["claims"]}
    strays = [f"- {escape(flag['detail'])}" for flag in flagged if flag["claim"] not in claimed]
    yield from _listed("Also flagged", strays)
    yield from _listed("Open questions", [f"- {escape(each)}" for each in report["open_questions"]])
    yield from _listed("Sources", [f"{number}. {link(each)}" for number, each in enumerate(sources, 1)])


def _claim(claim: Json, flags: list[Json], numbers: dict[str, int]) -> Iterator[str]:
    def cite(urls: list[str]) -> str:
        return "".join(f"[{numbers[key]}]" for key in map(canonical, urls) if key in numbers)

    mark = "✗" if flags else _MARKS.get(claim["support"], "?")
    verdict = f"**{mark} {claim['support']}{', flagged' * bool(flags)}**"
    reasons = [f"*{flag['reason'].replace('_', ' ')}:* {escape(flag['detail'])}" for flag in flags]
    yield "\n".join([f"{verdict} {escape(claim['claim'])} {cite(claim['supporting_urls'])}", *reasons])
    for evidence in claim["evidence"][:1]:
        yield f"> “{escape(evidence['quote'])}” {cite([evidence.get('url', '')])}"


def _listed(heading: str, items: list[str]) -> list[str]:
    return [f"## {heading}", "\n".join(items)] if items else []
