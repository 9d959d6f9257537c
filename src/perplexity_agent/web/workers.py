"""A small pool of extraction processes, so that a parser can neither stall nor crash the server."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

from perplexity_agent.core.errors import Cancelled, Error, TimedOut, Unsupported
from perplexity_agent.web import wire
from perplexity_agent.web.page import Download, Page, Redirect

_SIZE = 4
_MAX_REPLY_BYTES = 128 * 2**20
# A process seldom gives back the memory that a large page made it take.
_RETIRE_AFTER_BYTES = 4 * 2**20
# What Python needs in order to start, and no credentials of ours or anyone's.
_INHERITED = {
    *("PATH", "HOME", "APPDATA", "SYSTEMROOT", "USERPROFILE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
    "COVERAGE_PROCESS_CONFIG",
}


class Workers:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_SIZE)
        self._idle: list[Process] = []
        self._busy: set[Process] = set()
        self._ending: set[asyncio.Task[object]] = set()
        self._starting = asyncio.Lock()
        self._closed = False

    async def warm_up(self) -> None:
        """Let the first worker import its parsers while the first page downloads."""
        async with self._starting:
            if not self._idle and not self._busy:
                self._idle.append(await self._start())

    async def read(self, download: Download) -> Page | Redirect:
        async with self._slots:
            # A waiting worker may have died through no fault of this page, which then gets a new one.
            reply = await self._ask(self._idle.pop(), download) if self._idle else None
            reply = reply or await self._ask(await self._start(), download)
        if reply is None:
            raise Unsupported(
                "The page crashed the parser: it is damaged or too complex. Try another source."
            )
        return wire.decode_reply(reply)

    async def aclose(self) -> None:
        self._closed = True
        async with self._starting:
            for worker in self._busy:
                _kill(worker)
            while self._idle:
                self._retire(self._idle.pop())
        await asyncio.gather(*self._ending, *(worker.wait() for worker in self._busy))

    async def _start(self) -> Process:
        if not self._closed:
            worker = await _spawn()
            if not self._closed:
                return worker
            _kill(worker)
            await worker.communicate()
        raise Cancelled("The program is shutting down. Make the call again once it has restarted.")

    async def _ask(self, worker: Process, download: Download) -> bytes | None:
        """The worker's reply, or None if it died."""
        reply = None
        self._busy.add(worker)
        try:
            async with asyncio.timeout(wire.MAX_PARSE_S):
                reply = await _exchange(worker, download)
        except TimeoutError:
            raise TimedOut(f"The page took over {wire.MAX_PARSE_S} s to parse. Try another source.") from None
        finally:
            self._busy.discard(worker)
            if reply and len(download.body) < _RETIRE_AFTER_BYTES and not self._closed:
                self._idle.append(worker)
            else:
                _kill(worker)
                self._retire(worker)
        return reply

    def _retire(self, worker: Process) -> None:
        task = asyncio.create_task(_end(worker))
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)


async def _spawn() -> Process:
    # With `-P` and no relative search path, nothing is imported from the working directory.
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if Path(path).is_absolute()]
    environment = {name: value for name, value in os.environ.items() if name in _INHERITED}
    try:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "perplexity_agent.web.extraction"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=environment | {"PYTHONPATH": os.pathsep.join(paths)},
        )
    except OSError as error:
        raise Error(f"The page parser could not be started ({error.strerror}). Try again.") from error


async def _exchange(worker: Process, download: Download) -> bytes | None:
    assert worker.stdin and worker.stdout
    if worker.stdin.is_closing():
        return None
    try:
        worker.stdin.writelines(wire.encode_request(download))
        await worker.stdin.drain()
        (size,) = wire.LENGTH.unpack(await worker.stdout.readexactly(wire.LENGTH.size))
        return await worker.stdout.readexactly(size) if size <= _MAX_REPLY_BYTES else None
    except (asyncio.IncompleteReadError, OSError):
        return None


async def _end(worker: Process) -> None:
    """A worker exits when its input closes."""
    assert worker.stdin
    worker.stdin.close()
    try:
        async with asyncio.timeout(1):
            await worker.communicate()
    except TimeoutError:
        _kill(worker)
        await worker.communicate()


def _kill(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.kill()
