"""A verdict beside its claim, and the verdicts on a whole document."""

from collections.abc import Iterable

from perplexity_agent.cli.views.screen import BAD, Part, Screen
from perplexity_agent.core.results.verification import Verification
from perplexity_agent.render.audit import CAVEAT, VERDICTS, headline, lines_of, sheet_of

_STYLES = {
    "likely": "good",
    "unclear": "doubt",
    "unlikely": "bad",
    "flagged": "bad",
    "unreachable": "quiet",
    "uncited": "doubt",
    "unchecked": "quiet",
}


def column(verdicts: Iterable[str]) -> str:
    """A margin that is as wide as the widest badge."""
    return " " * (max(map(len, verdicts), default=0) + 4)


def badge(verdict: str, margin: str) -> tuple[str, str]:
    return f"{VERDICTS[verdict][0]} {verdict}".ljust(len(margin)), _STYLES[verdict]


def show_quote(screen: Screen, quote: str, margin: str) -> None:
    screen.line((f"“{quote}”", "quote"), lead=margin)


def show(screen: Screen, result: Verification) -> None:
    """The worst come last, where they stay in view."""
    notes = sheet_of(result).notes
    margin = column(note.verdict for note in notes.values())
    order = list(reversed(VERDICTS))
    for sentence, note in sorted(notes.items(), key=lambda each: order.index(each[1].verdict)):
        screen.gap()
        where = f"Line {sentence.line}{' (inherited)' if note.inherited else ''}: " if sentence.line else ""
        listed = note.verdict == "unchecked"
        screen.line((where, "heading"), sentence.text, lead="" if listed else badge(note.verdict, margin))
        indent = "  " if listed else margin
        if note.evidence:
            show_quote(screen, note.evidence.quote, indent)
        for reason in note.reasons if note.verdict != "unreachable" or not result.dead_links else ():
            screen.line((reason, _STYLES[note.verdict]), lead=indent)
        for url in [note.evidence.url] if note.evidence and note.evidence.url else note.urls:
            screen.line((url, "accent"), lead=indent, wrap=False)
    if result.dead_links:
        screen.heading("Dead links")
    for link in result.dead_links or ():
        screen.line((link.url, "accent"), (f"  {lines_of(link)}", "quiet"), lead=BAD, wrap=False)
        screen.line(link.message, lead="  ")
    screen.gap()
    if not result.results:
        screen.line(
            f"{result.file or 'The document'} has no links to check. A sentence needs a link, a "
            "footnote, a URL, or a number or an author with an address in a list of sources."
        )
    screen.line((headline(result), "heading"), *_tally(result))
    if result.coverage and result.coverage.checked:
        screen.line((CAVEAT, "quiet"))


def _tally(result: Verification) -> Iterable[Part]:
    counts = [
        (f"{count} {verdict}", verdict) for verdict, count in result.summary if count and verdict in _STYLES
    ]
    if result.coverage and (figures := result.coverage.uncited_figures):
        counts.append((f"{len(figures)} with an uncited figure", "uncited"))
    for words, verdict in counts:
        yield " · "
        yield words, _STYLES[verdict]
