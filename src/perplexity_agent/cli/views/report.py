"""A research report, with a verdict and a quote beside each claim."""

from dataclasses import dataclass

from perplexity_agent.cli.views.notes import BAD, DOUBT, GOOD, show_sources
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.cli.views.verdicts import badge, column, show_quote
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import Json


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: str
    sources: list[int]
    """Their numbers in the report's list. A URL that was never retrieved has none."""
    quotes: list[str]
    problems: list[str]


def claims_of(result: Json) -> list[Claim]:
    """The report's claims, and then whatever was flagged in its prose."""
    numbers = {source["url"]: number for number, source in enumerate(result["sources"], 1)}
    problems: dict[str, list[str]] = {}
    for flag in result["validation_report"]["flagged"]:
        problems.setdefault(flag["claim"], []).append(flag["detail"])
    claims = [
        Claim(
            claim["claim"],
            "flagged" if claim["claim"] in problems else claim["support"],
            [numbers[url] for url in claim["supporting_urls"] if url in numbers],
            [evidence["quote"] for evidence in claim["evidence"][:1]],
            problems.get(claim["claim"], []),
        )
        for claim in result["report"]["claims"]
    ]
    stated = {claim.text for claim in claims}
    return claims + [
        Claim(text, "flagged", [], [], found) for text, found in problems.items() if text not in stated
    ]


def conclusion(claims: list[Claim]) -> str:
    if flagged := sum(bool(claim.problems) for claim in claims):
        return f"{flagged} of {counted(len(claims), 'claim')} failed the check against the sources."
    return f"{counted(len(claims), 'claim')} checked, and none flagged." if claims else "No claim was made."


def show(screen: Screen, result: Json) -> None:
    report, claims = result["report"], claims_of(result)
    screen.markdown(report["answer"])
    _show_list(screen, "Key findings", report["key_findings"])
    if claims:
        screen.heading("Claims")
    show_claims(screen, claims)
    _show_list(screen, "Open questions", report["open_questions"])
    show_sources(screen, result["sources"])
    screen.gap()
    passed = result["validation_report"]["passed"]
    screen.line(conclusion(claims), lead=GOOD if passed else BAD if claims else DOUBT)


def show_claims(screen: Screen, claims: list[Claim]) -> None:
    margin = column(claim.verdict for claim in claims)
    for position, claim in enumerate(claims):
        if position:
            screen.gap()
        markers = "".join(f"[{number}]" for number in claim.sources)
        screen.line(claim.text, (f" {markers}", "accent"), lead=badge(claim.verdict, margin))
        for quote in claim.quotes:
            show_quote(screen, quote, margin)
        for problem in claim.problems:
            screen.line((problem, "bad"), lead=margin)


def _show_list(screen: Screen, title: str, items: list[str]) -> None:
    if items:
        screen.heading(title)
    for item in items:
        screen.line(item, lead=("• ", "quiet"))
