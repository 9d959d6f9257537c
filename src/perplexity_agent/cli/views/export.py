"""A research report as a Markdown file, with footnotes and quotes."""

from collections.abc import Iterator

from perplexity_agent.cli.views.report import Claim, claims_of, conclusion
from perplexity_agent.core.calls import FLAGS
from perplexity_agent.core.text.jsontext import Json, member
from perplexity_agent.core.text.markdown import as_code, escape, link


def as_markdown(result: Json) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: Json) -> Iterator[str]:
    report, claims = result["report"], claims_of(result)
    yield f"# {escape(result['question'])}"
    if result.get("simulated"):
        yield "**This report is simulated: its sources are made up.**"
    yield from (escape(paragraph) for paragraph in report["answer"].splitlines() if paragraph.strip())
    yield from _listed("Key findings", report["key_findings"])
    yield "## Claims"
    yield conclusion(claims)
    yield from map(_claim, claims)
    yield from _listed("Open questions", report["open_questions"])
    flags = member(result, "security_flags", FLAGS) or ()
    suspect = [f"{flag.get('url', 'The report')} has text that may be aimed at an AI." for flag in flags]
    yield from _listed("Warnings", [*result.get("warnings", ()), *dict.fromkeys(suspect)])
    cited = {number for claim in claims for number in claim.sources}
    sources = {
        number: link(source.get("title"), source["url"]) for number, source in enumerate(result["sources"], 1)
    }
    if others := [f"- {each}" for number, each in sources.items() if number not in cited]:
        yield from ["## Other sources", "\n".join(others)]
    if cited:
        yield "\n".join(f"[^{number}]: {sources[number]}" for number in sorted(cited))


def _listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield from [f"## {title}", "\n".join(f"- {escape(item)}" for item in items)]


def _claim(claim: Claim) -> str:
    footnotes = "".join(f"[^{number}]" for number in claim.sources)
    verdict = f"**{claim.verdict}**" + "".join(f"; {as_code(problem)}" for problem in claim.problems)
    parts = [
        escape(claim.text) + footnotes,
        *(f"> {escape(each)}" for each in claim.quotes),
        f"Verdict: {verdict}",
    ]
    return "- " + "\n\n  ".join(parts)
