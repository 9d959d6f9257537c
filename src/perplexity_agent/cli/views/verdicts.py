"""A verdict beside its claim, and the verdicts on a whole document."""

from collections.abc import Iterable

from perplexity_agent.cli.views.screen import BAD, Part, Screen
from perplexity_agent.core.results.verification import Tally, Verification
from perplexity_agent.core.text.counts import counted
from perplexity_agent.render.report import MARKS

_STYLES = {"likely": "good", "unclear": "doubt", "unlikely": "bad", "flagged": "bad", "unreachable": "quiet"}


def column(verdicts: Iterable[str]) -> str:
    """A margin that is as wide as the widest badge."""
    return " " * (max(map(len, verdicts), default=0) + 4)


def badge(verdict: str, margin: str) -> tuple[str, str]:
    return f"{MARKS[verdict]} {verdict}".ljust(len(margin)), _STYLES[verdict]


def show_quote(screen: Screen, quote: str, margin: str) -> None:
    screen.line((f"“{quote}”", "quote"), lead=margin)


def show(screen: Screen, result: Verification) -> None:
    if not result.results:
        screen.line(
            f"{result.file} has no links to check. A sentence needs a link, a footnote, a URL, "
            "or a [1] with a numbered list of sources."
        )
        return
    read = [each for each in result.results if each.support != "unreachable"]
    margin = column(each.support for each in read)
    for each in read:
        screen.gap()
        screen.line((f"Line {each.line}: ", "heading"), each.claim, lead=badge(each.support, margin))
        for evidence in each.evidence[:1]:
            show_quote(screen, evidence.quote, margin)
        for reason in each.reasons if each.support != "likely" else ():
            screen.line((reason, _STYLES[each.support]), lead=margin)
        for url in [evidence.url for evidence in each.evidence[:1] if evidence.url] or each.urls or ():
            screen.line((url, "accent"), lead=margin, wrap=False)
    _show_unread(screen, result)
    screen.gap()
    screen.line((counted(len(result.results), "sentence"), "heading"), *_tally(result.summary))
    screen.line(("A verdict tells what the cited page states, not what is true.", "quiet"))


def _show_unread(screen: Screen, result: Verification) -> None:
    if unread := [each for each in result.results if each.support == "unreachable"]:
        screen.heading("Not checked, since no source could be read")
    for each in unread:
        screen.line(
            (f"Line {each.line}: ", "heading"),
            each.claim,
            lead=badge("unreachable", column(["unreachable"])),
        )
    if result.dead_links:
        screen.heading("Dead links")
    for link in result.dead_links or ():
        where = f"  line{'s' if len(link.lines) > 1 else ''} {', '.join(map(str, link.lines))}"
        screen.line((link.url, "accent"), (where, "quiet"), lead=BAD, wrap=False)
        screen.line(link.message, lead="  ")


def _tally(summary: Tally) -> Iterable[Part]:
    for verdict, count in summary:
        if count and verdict in _STYLES:
            yield " · "
            yield f"{count} {verdict}", _STYLES[verdict]
