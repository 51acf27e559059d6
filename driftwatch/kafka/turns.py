"""Lets only a few threads compute at a time. Hundreds would share the GIL so finely that a scrape had to wait for each.

A thread gives up its turn while it waits for the network, so a broker that is away holds up no other monitor.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, local

#: More would only wait for the GIL.
MOST = 4

_mine, _guard = local(), Lock()
_queue: deque[Lock] = deque()
_free = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, MOST)


@contextmanager
def turn() -> Iterator[None]:
    """First come, first served."""
    _take(is_resumed=False)
    try:
        yield
    finally:
        _give()


@contextmanager
def waiting() -> Iterator[None]:
    """A thread that has a turn lends it out, and is then the next to get one."""
    if had := getattr(_mine, "has_turn", False):
        _give()
    try:
        yield
    finally:
        if had:
            _take(is_resumed=True)


def _take(is_resumed: bool) -> None:
    global _free
    ticket = Lock()
    with _guard:
        if _free:
            _free -= 1
        else:
            ticket.acquire()
            (_queue.appendleft if is_resumed else _queue.append)(ticket)
    _mine.has_turn = ticket.acquire()


def _give() -> None:
    global _free
    _mine.has_turn = False
    with _guard:
        if _queue:
            _queue.popleft().release()
        else:
            _free += 1
