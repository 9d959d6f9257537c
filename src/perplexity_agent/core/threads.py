"""Keeps work on long texts off the event loop, and out of the thread pool in which names are looked up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache
from typing import TypeVar

from perplexity_agent.core.calls import ORIGIN

T = TypeVar("T")

_WORTH_A_THREAD_CHARS = 30_000


async def sized(chars: int, work: Callable[[], T]) -> T:
    """Do work on this much text: in a thread, unless getting there would cost more than the work."""
    if chars < _WORTH_A_THREAD_CHARS:
        return work()
    thread = _thread_of(ORIGIN.get().owner)
    return await asyncio.get_running_loop().run_in_executor(thread, copy_context().run, work)


@lru_cache(maxsize=64)
def _thread_of(owner: str) -> ThreadPoolExecutor:
    """Each owner has one thread, so that their work never queues behind another's."""
    return ThreadPoolExecutor(1, f"work of {owner}")
