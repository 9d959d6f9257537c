"""`perplexity-agent tui`."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli.calling import run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.core.errors import InvalidArguments

if TYPE_CHECKING:
    from perplexity_agent.service.client import AsyncClient


@click.command()
@click.pass_obj
def tui(options: Options) -> None:
    """Open the research browser: pages as tabs, an assistant that has read them, Spaces and monitors.

    \b
    Examples:
      perplexity-agent tui
      perplexity-agent tui --demo
    """
    if not find_spec("textual"):
        raise InvalidArguments(
            "The terminal app needs the `tui` extra. In the project's folder, run "
            "`uv tool install --reinstall '.[tui]'` or `pip install '.[tui]'`."
        )
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InvalidArguments("The terminal app needs a terminal. For scripts, use search, ask or watch.")
    click.get_current_context().exit(run_on(options, _browse))


async def _browse(client: "AsyncClient") -> int:
    from perplexity_agent.tui.app import Browser
    from perplexity_agent.tui.spaces.session import Session

    gc.freeze()  # Or each full collection would walk all that was imported, while a key waits.
    with _logs_held_back():
        async with Session(client) as session:
            app = Browser(session)
            await app.run_async()
    return app.return_code or 0


@contextmanager
def _logs_held_back() -> Iterator[None]:
    """The screen is drawn on stderr, so the log is written once it has closed."""
    root, held = logging.getLogger(), SimpleQueue[logging.LogRecord]()
    handlers, root.handlers = root.handlers, [QueueHandler(held)]
    try:
        yield
    finally:
        root.handlers = handlers
        while not held.empty():
            root.handle(held.get())
