"""A research report. `parts` decides what it says, for the terminal, the app and a file alike."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from perplexity_agent.core.results import Source
from perplexity_agent.core.results.research import Findings
from perplexity_agent.core.text import sentences
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.markdown import as_code, escape, link
from perplexity_agent.render.audit import label_of, warnings_of

_FLAGGED = " (✗ flagged)"
_OPENING_CHARS = 60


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
    """The report's claims, and then whatever was flagged in its prose."""

    @property
    def conclusion(self) -> str:
        total = counted(len(self.items), "claim")
        if flagged := sum(bool(claim.problems) for claim in self.items):
            return f"{flagged} of {total} failed the check against the sources."
        return f"{total} checked, and none flagged." if self.items else "No claim was made."


@dataclass(frozen=True)
class Sources:
    cited: list[Source]
    """In the order of their numbers."""
    others: list[Source]


def parts(report: Findings) -> list[Prose | Bullets | Claims | Sources]:
    lists: list[Bullets | Claims] = [
        Bullets("Key findings", report.key_findings),
        claims_of(report),
        Bullets("Open questions", report.open_questions),
    ]
    return [Prose(report.answer), *(each for each in lists if each.items), sources_of(report)]


def sources_of(report: Findings) -> Sources:
    others = {source.url: source for source in report.sources}
    return Sources([others.pop(url) for url in report.cited if url in others], list(others.values()))


def _numbers(report: Findings) -> dict[str, int]:
    return {source.url: number for number, source in enumerate(sources_of(report).cited, 1)}


def with_citations(
    text: str, report: Findings, write: Callable[[str], str] = str, marker: str = "[{}]", gap: str = ""
) -> str:
    """A part of the report's prose, with each sentence's citations and flag after it.

    `write` is given the words of each line. `gap` goes between an uncited sentence and a cited one.
    """
    numbers, urls = _numbers(report), {each.text: each.urls for each in report.sentences}
    flagged = {flag.claim for flag in report.validation_report.flagged}
    pieces, done, before = [], 0, ""
    for start, end in sentences.split(text):
        sentence = text[start:end]
        cited = [marker.format(numbers[url]) for url in urls.get(sentence, ()) if url in numbers]
        words = sentence.rstrip("| ") if cited else sentence  # A table drops what follows a row's last bar.
        written = re.sub(r"\S(?:.*\S)?", lambda line: write(line[0]), words)
        pieces += [before if cited else "", text[done:start], written, *cited]
        pieces += [_FLAGGED] if sentence in flagged else []
        pieces.append(write(sentence[len(words) :]))
        done, before = end, gap if sentence in flagged or not cited else ""
    return "".join(pieces)


def claims_of(report: Findings) -> Claims:
    numbers = _numbers(report)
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
    """Markdown for the app, where `[n]` opens source n of `sources_of`, the cited ones first."""
    blocks = []
    for part in parts(report):
        match part:
            case Prose(text):
                blocks.append(with_citations(text, report))
            case Bullets():
                blocks += _listed(part, report, "[{}]")
            case Claims(claims):
                blocks += ["## Claims", part.conclusion, *map(_on_page, claims)]
            case Sources(cited, others) if cited or others:
                lines = (f"{n}. {link(each.title, each.url)}" for n, each in enumerate(cited + others, 1))
                blocks += ["## Sources", "\n".join(lines)]
    return "\n\n".join(blocks)


def _on_page(claim: Claim) -> str:
    cited = escape(claim.text) + "".join(f"[{n}]" for n in claim.sources)
    problems = (f"*{escape(each)}*" for each in claim.problems)
    quotes = (f"> “{escape(each)}”" for each in claim.quotes)
    return "\n".join([f"**{label_of(claim.verdict)}** {cited}", *problems, *quotes])


def as_file(report: Findings) -> str:
    """Markdown that stands alone, with a title, a date, footnotes and the report's warnings.

    Our own lines that hold figures are headings, or `verify` would count them as uncited statements.
    """
    blocks = [f"# {escape(report.question)}"]
    if report.date:
        blocks.append(f"## Report of {escape(report.date)}")
    if report.simulated:
        blocks.append("**This report is simulated: its sources are made up.**")
    findings = [finding for finding in dict.fromkeys(report.key_findings) if finding not in report.answer]
    blocks += _in_file(report.replace(key_findings=findings))
    blocks += _listed(Bullets("Warnings", warnings_of(report.replace(simulated=False))), report)
    return "\n\n".join(blocks) + "\n"


def _in_file(report: Findings) -> Iterator[str]:
    checked = {each.text for each in report.sentences}
    checked |= {each.claim for each in report.validation_report.flagged}
    prose = (report.answer, *report.key_findings)
    printed = checked & {sentence for text in prose for sentence in sentences.texts(text)}
    for part in parts(report):
        match part:
            case Prose(text):
                # Escaped, so that a link of the model's own cannot pass for a checked citation. An uncited
                # sentence ends its paragraph, or a reader would take the next citation to cover it.
                lines = with_citations(text, report, escape, "[^{}]", "\n").splitlines()
                yield from filter(None, map(str.strip, lines))
            case Bullets():
                yield from _listed(part, report)
            case Claims(claims):
                yield from ["## Claims", f"### {part.conclusion}"]
                yield from (_with_evidence(claim, claim.text in printed) for claim in claims)
            case Sources(cited, others):
                if others:
                    yield from ["## Other sources", "\n".join(f"- {_dated(each)}" for each in others)]
                if cited:
                    yield "\n".join(f"[^{n}]: {_dated(each)}" for n, each in enumerate(cited, 1))


def _with_evidence(claim: Claim, printed: bool) -> str:
    """The verdict stands apart, so that `verify` reads the claim alone."""
    if printed:
        opening = claim.text[: min(_OPENING_CHARS, len(claim.text) * 2 // 3)]
        said = f"#### “{escape(opening.rpartition(' ')[0] or opening)}…” (above)"
    else:
        said = escape(claim.text) + "".join(f"[^{n}]" for n in claim.sources)
    quotes = [f"> {escape(quote)}" for quote in claim.quotes if quote != claim.text]
    verbatim = ", in the source's own words" if claim.text in claim.quotes else ""
    problems = "".join(f"; {as_code(problem)}" for problem in claim.problems)
    verdict = f"Verdict: **{label_of(claim.verdict)}**{verbatim}{problems}"
    return "- " + "\n\n  ".join([said, *quotes, verdict])


def _listed(bullets: Bullets, report: Findings, marker: str = "[^{}]") -> list[str]:
    lines = [f"- {' '.join(with_citations(item, report, escape, marker).split())}" for item in bullets.items]
    return [f"## {bullets.title}", "\n".join(lines)] if lines else []


def _dated(source: Source) -> str:
    return link(f"{source.title or source.url} ({source.date})" if source.date else source.title, source.url)
