"""An answer and its numbered sources."""

from perplexity_agent.cli.views.notes import show_sources
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.jsontext import Json


def show(screen: Screen, result: Json) -> None:
    screen.markdown(result["choices"][0]["message"]["content"])
    show_sources(screen, result["search_results"])
