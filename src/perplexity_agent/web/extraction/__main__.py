"""The worker: reads bodies from its standard input and answers with pages, while the server lives."""

import ctypes
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from perplexity_agent.core.errors import Error, TooLarge, Unsupported
from perplexity_agent.web import wire
from perplexity_agent.web.page import Download, Page, Redirect

_IDLE_S = 300
_MAX_MEMORY_BYTES = 2 * 2**30
_PR_SET_PDEATHSIG = 1


def main() -> None:
    _confine()
    # Private copies, so that a library that prints cannot corrupt a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Download | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    import perplexity_agent.web.extraction.html  # noqa: F401 (loaded while the first page downloads)

    with suppress(queue.Empty):
        while download := inbox.get(timeout=_IDLE_S):
            _set_alarm(wire.MAX_PARSE_S + 5)
            replies.write(wire.encode_reply(_attempt(download)))
            replies.flush()
            _set_alarm(0)


def _attempt(download: Download) -> Page | Redirect | Error:
    from perplexity_agent.web.extraction.reader import read

    try:
        return read(download)
    except Error as error:
        return error
    except MemoryError:
        return TooLarge("The page needs too much memory to parse. Try another source.")
    except Exception as error:
        return Unsupported(f"The page could not be parsed ({type(error).__name__}). Try another source.")


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[Download | None]) -> None:
    """The pipe closes however the server ends, and this thread sees that even in mid-parse."""
    with suppress(EOFError):
        while True:
            inbox.put(wire.read_request(requests))
    inbox.put(None)
    time.sleep(0.5)
    os._exit(0)


def _confine() -> None:
    if sys.platform == "linux":
        # The kernel can end a parser that never lets the listening thread run.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if sys.platform != "win32":
        import resource

        for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, _MAX_MEMORY_BYTES)):
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (value, value))


def _set_alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(seconds)


if __name__ == "__main__":
    main()
