"""Writes a result to the file that `-o` names."""

from pathlib import Path

from perplexity_agent.cli.saving import save
from perplexity_agent.cli.views.screen import GOOD, Screen, stderr
from perplexity_agent.core.results import Result
from perplexity_agent.core.text.jsontext import dumps


def export(result: Result, path: Path) -> None:
    save(path, dumps(result.to_json()).encode())
    Screen(stderr()).line(f"Saved as {path}", lead=GOOD, wrap=False)
