"""Says on a terminal what a slow first call is doing, in one line that is then erased."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SILENT_SECONDS, _REDRAW_SECONDS = 2.0, 0.25
_GAP_SECONDS = 0.5  # steps that are closer than this belong to one call
_ERASE = "\r\x1b[K"


class _Display:
    def __init__(self) -> None:
        self.owner = threading.RLock()
        self.steps: list[str] = []
        self.started = self.ended = 0.0

    def draw_until(self, done: threading.Event) -> None:
        has_drawn = False
        with suppress(OSError, ValueError):  # The terminal may close.
            while not done.wait(_REDRAW_SECONDS):
                if (seconds := time.monotonic() - self.started) > _SILENT_SECONDS:
                    has_drawn = True
                    # A line that wraps could not be erased.
                    _write(f"{_ERASE}sureloop, {seconds:.0f} s: {self.steps[-1][:60]}")
            if has_drawn:
                _write(_ERASE)


_display = _Display()


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    with suppress(AttributeError, ValueError):  # There may be no stream, or a closed one.
        return sys.stderr.isatty()
    return False


@contextmanager
def doing(step: str) -> Iterator[None]:
    """Steps may nest. Of several threads, the first has the line."""
    if not _is_watched() or not _display.owner.acquire(blocking=False):
        yield
        return
    done = threading.Event()
    drawer = threading.Thread(target=_display.draw_until, args=(done,), daemon=True)
    _display.steps.append(step)
    try:
        if len(_display.steps) == 1:
            if time.monotonic() - _display.ended > _GAP_SECONDS:
                _display.started = time.monotonic()
            drawer.start()
        yield
    finally:
        done.set()
        if drawer.ident:
            drawer.join()
        _display.steps.pop()
        _display.ended = time.monotonic()
        _display.owner.release()
