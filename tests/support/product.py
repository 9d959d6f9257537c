"""The product in this process, on the simulator, with a clock that does not keep a test waiting."""

import asyncio
import time

from perplexity_agent.core.calls import Caller
from perplexity_agent.core.clock import Clock


class FastClock(Clock):
    """Sleeping moves the monotonic clock and takes next to no time. `advance` moves the calendar too."""

    def __init__(self):
        self.slept = []
        self._skipped = 0
        self._advanced = 0

    def now(self):
        return time.time() + self._advanced

    def monotonic(self):
        return time.monotonic() + self._skipped + self._advanced

    async def sleep(self, seconds):
        self.slept.append(seconds)
        wake_at = self.monotonic() + seconds
        await asyncio.sleep(min(seconds, 0.005))
        self.skip(max(wake_at - self.monotonic(), 0))

    def skip(self, seconds):
        self._skipped += seconds

    def advance(self, seconds):
        self._advanced += seconds


class Product:
    def __init__(self, runtime, caller=None):
        self.runtime = runtime
        self.clock = runtime.services.clock
        self.caller = caller or Caller()
        self.events = []

    def as_caller(self, **fields):
        return Product(self.runtime, Caller(**fields))

    async def result(self, tool, /, **arguments):
        return await self.runtime.pipeline.call(tool, arguments, self.caller, self.events.append)

    async def call(self, tool, /, **arguments):
        result = await self.result(tool, **arguments)
        assert not result.failed, result.text
        return result.value

    async def error(self, tool, /, **arguments):
        result = await self.result(tool, **arguments)
        assert result.failed, result.text
        return result.value["error"]

    async def spent(self):
        return (await self.call("server_metrics"))["spend"]["today_usd"]


async def eventually(condition, seconds=20):
    """Wait until `condition()` is true. The limit only keeps a broken test from hanging."""
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
