"""How each kind of result reads on the terminal."""

import re
from collections.abc import Callable
from typing import Any

from perplexity_agent.cli.views import pages, verdicts
from perplexity_agent.cli.views.screen import BAD, DOUBT, GOOD, Part, Screen, show_simulated, warn
from perplexity_agent.core.results import Result, Source
from perplexity_agent.core.results.answers import Answer, SearchResults
from perplexity_agent.core.results.pages import Pages
from perplexity_agent.core.results.research import Findings
from perplexity_agent.core.results.verification import Verification
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.counts import counted, dollars
from perplexity_agent.render import report
from perplexity_agent.render.files import without_layout

_SNIPPET_CHARS = 220
_CUT_WORD = re.compile(r" \S{0,20}…$")


def present(result: Result, *, as_json: bool) -> None:
    """Print a result with its flags, cost and warnings. One that has no view of its own is JSON."""
    screen = Screen()
    view = next((view for kind, view in _VIEWS.items() if isinstance(result, kind)), None)
    if as_json or view is None:
        screen.json(without_layout(result).to_json())
        return
    show_simulated(screen, result.simulated)
    view(screen, result)
    _show_flags(screen, result)
    if usage := result.spent:
        estimated = " (estimated)" if usage.estimated else ""
        model = f" · {result.model}" if isinstance(result, Answer) else ""
        screen.gap()
        screen.line((f"Cost {dollars(usage.cost_usd)}{estimated}{model}", "quiet"))
    for warning in result.warnings:
        warn(warning)


def show_hits(screen: Screen, found: SearchResults) -> None:
    if not found.results:
        screen.line("Nothing was found. Reword the query, or loosen the filters.")
    for number, hit in enumerate(found.results, 1):
        lead = f"{number:>{len(str(len(found.results)))}}. "
        screen.gap()
        _show_source(screen, lead, hit)
        if hit.snippet:
            screen.line(_CUT_WORD.sub(" …", shorten(hit.snippet, _SNIPPET_CHARS)), lead=" " * len(lead))


def show_answer(screen: Screen, answer: Answer) -> None:
    screen.markdown(answer.text)
    _show_sources(screen, answer.sources)
    if (checks := answer.checks) and checks.conclusion:
        if checks.flagged:
            screen.heading("In conflict with their sources")
        for each in checks.flagged:
            screen.line(each.claim, lead=BAD)
            verdicts.show_quote(screen, each.quote, "  ")
            screen.line((each.reason, "bad"), lead="  ")
        screen.gap()
        screen.line(
            (checks.conclusion, "quiet"), lead=BAD if checks.flagged else DOUBT if checks.unclear else GOOD
        )


def show_report(screen: Screen, findings: Findings) -> None:
    for part in report.parts(findings):
        match part:
            case report.Prose(text):
                screen.markdown(report.with_citations(text, findings))
            case report.Bullets(title, items):
                screen.heading(title)
                for item in items:
                    screen.line(report.with_citations(item, findings), lead=("• ", "quiet"))
            case report.Claims(claims):
                _show_claims(screen, claims)
            case report.Sources(cited, others):
                _show_sources(screen, cited or others)
                if cited and others:
                    screen.line(
                        (f"Not cited: {counted(len(others), 'more source')}, in --json and -o.", "quiet")
                    )
    checked = report.claims_of(findings)
    screen.gap()
    screen.line(
        checked.conclusion,
        lead=GOOD if findings.validation_report.passed else BAD if checked.items else DOUBT,
    )


def _show_claims(screen: Screen, claims: list[report.Claim]) -> None:
    screen.heading("Claims")
    margin = verdicts.column(claim.verdict for claim in claims)
    for claim in claims:
        markers = "".join(f"[{number}]" for number in claim.sources)
        screen.line(claim.text, (f" {markers}", "accent"), lead=verdicts.badge(claim.verdict, margin))
        for quote in claim.quotes:
            verdicts.show_quote(screen, quote, margin)
        for problem in claim.problems:
            screen.line((problem, "bad"), lead=margin)
        screen.gap()


def _show_sources(screen: Screen, sources: list[Source]) -> None:
    if sources:
        screen.heading("Sources")
    for number, source in enumerate(sources, 1):
        _show_source(screen, f"[{number}] ".rjust(len(f"[{len(sources)}] ")), source)


def _show_source(screen: Screen, lead: str, source: Source) -> None:
    date: list[Part] = [(f"  {source.date}", "quiet")] if source.date else []
    screen.line((source.title or "Untitled", "heading"), *date, lead=(lead, "accent"))
    screen.line((source.url, "accent"), lead=" " * len(lead), wrap=False)


def _show_flags(screen: Screen, result: Result) -> None:
    if result.flags:
        screen.heading("Text that may be aimed at an AI")
    for flag in result.flags:
        screen.line(f"“{flag.excerpt}”", lead=DOUBT)
        if flag.url:
            screen.line((flag.url, "accent"), lead="  ", wrap=False)


_VIEWS: dict[type[Result], Callable[[Screen, Any], None]] = {
    SearchResults: show_hits,
    Answer: show_answer,
    Findings: show_report,
    Pages: pages.show,
    Verification: verdicts.show,
}
