"""How each tool's result reads for a person."""

from collections.abc import Callable

from perplexity_agent.cli.views import answer, hits, pages, report
from perplexity_agent.cli.views.notes import show_cost, show_flags, show_simulated, warn
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.jsontext import Json

View = Callable[[Screen, Json], None]

BY_TOOL: dict[str, View] = {
    "perplexity_search": hits.show,
    "people_search": hits.show,
    "sonar_ask": answer.show,
    "ask_perplexity": answer.show,
    "deep_research": report.show,
    "fetch_url": pages.show,
}


def present(result: Json, view: View | None) -> None:
    """Print a result with all that may accompany it. With no view, it is JSON."""
    screen = Screen()
    if view is None:
        screen.json(result)
        return
    show_simulated(screen, bool(result.get("simulated")))
    view(screen, result)
    show_flags(screen, result)
    show_cost(screen, result)
    for warning in result.get("warnings", ()):
        warn(warning)
