"""Logging to stderr that is redacted, and that cannot stall on a client which never reads it."""

import atexit
import logging
import os
import threading
import time
from collections import deque

from perplexity_agent.core.text.scrub import Scrubber

_BACKLOG = 2000
_BATCH_S = 0.05
_LONGEST_LINE = 8000


class StderrHandler(logging.Handler):
    """A thread does the writing. When it falls behind, the oldest lines are dropped."""

    def __init__(self, scrubber: Scrubber) -> None:
        super().__init__()
        self._scrubber = scrubber
        self._lines: deque[str] = deque(maxlen=_BACKLOG)
        self._waiting = threading.Event()
        self._hurry = threading.Event()
        threading.Thread(target=self._write_for_ever, name="stderr", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:
            line = f"A log record from {record.name} could not be formatted."
        prefix = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        self._lines.append(prefix + self._scrubber.text(line)[:_LONGEST_LINE] + "\n")
        if not self._waiting.is_set():
            self._waiting.set()

    def drain(self) -> None:
        """Give the last lines a moment to be written."""
        self._hurry.set()
        give_up_at = time.monotonic() + 0.3
        while (self._lines or self._waiting.is_set()) and time.monotonic() < give_up_at:
            time.sleep(0.002)

    def _write_for_ever(self) -> None:
        while self._waiting.wait():
            self._hurry.wait(_BATCH_S)  # Waking for each line would take the interpreter from the event loop.
            data = "".join(self._lines.popleft() for _ in range(len(self._lines))).encode()
            try:
                while data:
                    data = data[os.write(2, data) :]
            except OSError:
                pass
            self._waiting.clear()
            if self._lines:
                self._waiting.set()


def install(level: str, scrubber: Scrubber) -> None:
    """Send all logging, the SDK's too, through the scrubber. Libraries are heard from warnings up."""
    handler = StderrHandler(scrubber)
    ours = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(
        level=max(ours, logging.WARNING), format="%(message)s", handlers=[handler], force=True
    )
    logging.getLogger("perplexity_agent").setLevel(ours)
    logging.captureWarnings(True)
    # Every call logs its audit records, and no line shows where it was logged from.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    atexit.register(handler.drain)
