"""How a server learns that it should stop, and makes sure that it does."""

import asyncio
import os
import signal
import sys
import threading


def on_signal() -> asyncio.Event:
    """An event that SIGTERM and Ctrl-C set. Only the main thread gets signals."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            else:
                loop.add_signal_handler(number, stop.set)
    return stop


def last_resort(seconds: float) -> threading.Timer:
    """A timer, still to be started, that ends the process even if a thread is stuck in a name lookup."""
    timer = threading.Timer(seconds, os._exit, (0,))
    timer.daemon = True
    return timer
