"""The two consoles. Results go to `stdout()`; progress, warnings and hints go to `stderr()`."""

from rich.console import Console
from rich.theme import Theme

from perplexity_agent.cli.group import silence

_THEME = Theme(
    {
        "good": "green",
        "doubt": "yellow",
        "bad": "red",
        "accent": "cyan",
        "quiet": "dim",
        "heading": "bold",
        "quote": "dim italic",
    }
)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Nobody reading the progress is no reason to drop paid work."""
        if not self.stderr:
            self.quiet = True
            raise BrokenPipeError
        silence(self.file)


def stdout() -> Console:
    return _console(stderr=False)


def stderr() -> Console:
    return _console(stderr=True)


def _console(*, stderr: bool) -> Console:
    # A string is always plain text here, since most of them come from the web.
    return _Console(stderr=stderr, theme=_THEME, markup=False, emoji=False, highlight=False)
