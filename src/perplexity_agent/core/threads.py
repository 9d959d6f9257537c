"""Keeps work on long texts off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_WORTH_A_THREAD_CHARS = 30_000


async def sized(chars: int, work: Callable[[], T]) -> T:
    """Do work on this much text: in a thread, unless getting there would cost more than the work."""
    return work() if chars < _WORTH_A_THREAD_CHARS else await asyncio.to_thread(work)
