"""The small phrases that views share."""

import os
import re
from pathlib import Path

from perplexity_agent.cli import terminal
from perplexity_agent.cli.views.screen import Screen

GOOD, DOUBT, BAD = ("✓ ", "good"), ("! ", "doubt"), ("✗ ", "bad")


def masked(secret: str) -> str:
    """Enough to tell two keys apart, and no more."""
    start = "pplx-" if secret.startswith("pplx-") else ""
    return f"{start}…{secret[-4:] if len(secret) >= 20 else ''}"


def at_home(text: str | Path) -> str:
    """With `~` for the home folder in each path."""
    return re.sub(rf"(?<![^\s=(]){re.escape(f'{Path.home()}{os.sep}')}", lambda _: f"~{os.sep}", str(text))


def warn(message: str) -> None:
    Screen(terminal.stderr()).line(message, lead=("warning: ", "doubt"))


def show_simulated(screen: Screen, simulated: bool) -> None:
    if simulated:
        screen.line(("This output is simulated: its sources are made up, and nothing is billed.", "doubt"))
        screen.gap()
