"""A research report. `parts` decides what it says, for the terminal, the app and a file alike."""

from collections.abc import Iterator
from dataclasses import dataclass

from perplexity_agent.core.results import Source
from perplexity_agent.core.results.research import Findings
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.markdown import as_code, escape, link

MARKS = {"likely": "✓", "unclear": "?", "unlikely": "✗", "flagged": "✗", "unreachable": "–"}


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: str
    sources: list[int]
    """Their numbers in the report's list. A URL that was never retrieved has none."""
    quotes: list[str]
    problems: list[str]


@dataclass(frozen=True)
class Prose:
    markdown: str


@dataclass(frozen=True)
class Bullets:
    title: str
    items: list[str]


@dataclass(frozen=True)
class Claims:
    items: list[Claim]

    @property
    def conclusion(self) -> str:
        total = counted(len(self.items), "claim")
        if flagged := sum(bool(claim.problems) for claim in self.items):
            return f"{flagged} of {total} failed the check against the sources."
        return f"{total} checked, and none flagged." if self.items else "No claim was made."


@dataclass(frozen=True)
class Sources:
    items: list[Source]


def parts(report: Findings) -> list[Prose | Bullets | Claims | Sources]:
    lists: list[Bullets | Claims | Sources] = [
        Bullets("Key findings", report.key_findings),
        claims_of(report),
        Bullets("Open questions", report.open_questions),
        Sources(report.sources),
    ]
    return [Prose(report.answer), *(each for each in lists if each.items)]


def claims_of(report: Findings) -> Claims:
    """The report's claims, and then whatever was flagged in its prose."""
    numbers = {source.url: number for number, source in enumerate(report.sources, 1)}
    problems: dict[str, list[str]] = {}
    for flag in report.validation_report.flagged:
        problems.setdefault(flag.claim, []).append(flag.detail)
    claims = [
        Claim(
            claim.claim,
            "flagged" if claim.claim in problems else claim.support,
            [numbers[url] for url in claim.supporting_urls if url in numbers],
            [evidence.quote for evidence in claim.evidence[:1]],
            problems.get(claim.claim, []),
        )
        for claim in report.claims
    ]
    stated = {claim.text for claim in claims}
    others = [Claim(text, "flagged", [], [], found) for text, found in problems.items() if text not in stated]
    return Claims(claims + others)


def as_page(report: Findings) -> str:
    """Markdown for the app, where `[n]` opens source n."""
    return "\n\n".join(_blocks(report, footnotes=False))


def as_file(report: Findings) -> str:
    """Markdown that stands alone, with a title, footnotes and the report's warnings."""
    blocks = [f"# {escape(report.question)}"]
    if report.simulated:
        blocks.append("**This report is simulated: its sources are made up.**")
    suspect = [f"{flag.url or 'The report'} has text that may be aimed at an AI." for flag in report.flags]
    warnings = Bullets("Warnings", [*report.warnings, *dict.fromkeys(suspect)])
    return "\n\n".join([*blocks, *_blocks(report, footnotes=True), *_listed(warnings)]) + "\n"


def _blocks(report: Findings, *, footnotes: bool) -> Iterator[str]:
    for part in parts(report):
        match part:
            case Prose(text) if footnotes:
                # Escaped, so that a link of the model's own cannot pass for a checked citation.
                yield from (escape(paragraph) for paragraph in text.splitlines() if paragraph.strip())
            case Prose(text):
                yield text
            case Bullets():
                yield from _listed(part)
            case Claims(claims):
                yield from ["## Claims", part.conclusion]
                yield from (_claim(claim, footnotes=footnotes) for claim in claims)
            case Sources(sources):
                cited = {number for claim in claims_of(report).items for number in claim.sources}
                yield from _footnotes(sources, cited) if footnotes else _numbered(sources)


def _listed(bullets: Bullets) -> list[str]:
    lines = [f"- {escape(item)}" for item in bullets.items]
    return [f"## {bullets.title}", "\n".join(lines)] if lines else []


def _claim(claim: Claim, *, footnotes: bool) -> str:
    verdict = f"**{MARKS[claim.verdict]} {claim.verdict}**"
    cited = escape(claim.text) + "".join(f"[^{n}]" if footnotes else f"[{n}]" for n in claim.sources)
    quotes = [f"> {escape(each)}" if footnotes else f"> “{escape(each)}”" for each in claim.quotes]
    if not footnotes:
        return "\n".join([f"{verdict} {cited}", *(f"*{escape(each)}*" for each in claim.problems), *quotes])
    # The verdict stands apart, so that `verify` reads the claim alone.
    problems = "".join(f"; {as_code(problem)}" for problem in claim.problems)
    return "- " + "\n\n  ".join([cited, *quotes, f"Verdict: {verdict}{problems}"])


def _numbered(sources: list[Source]) -> list[str]:
    return [
        "## Sources",
        "\n".join(f"{n}. {link(each.title, each.url)}" for n, each in enumerate(sources, 1)),
    ]


def _footnotes(sources: list[Source], cited: set[int]) -> Iterator[str]:
    links = {number: link(source.title, source.url) for number, source in enumerate(sources, 1)}
    if others := [f"- {each}" for number, each in links.items() if number not in cited]:
        yield from ["## Other sources", "\n".join(others)]
    if cited:
        yield "\n".join(f"[^{number}]: {links[number]}" for number in sorted(cited))
