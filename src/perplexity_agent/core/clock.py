"""Time as a value that can be handed in, so that tests need not wait."""

import asyncio
import time


class Clock:
    def now(self) -> float:
        """Unix time, for anything that is stored or shared between processes."""
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
