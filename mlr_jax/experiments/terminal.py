"""A sweep's dealings with its terminal: the progress bar, Ctrl-C and SIGTERM."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def progress_bar(played: int, total: int, enabled: bool) -> Iterator[Callable[[int], None]]:
    if not enabled:
        yield lambda rounds: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task("Compiling", total=total, completed=played)
        yield lambda rounds: bar.update(task, advance=rounds, description="Running")


class DeferredStop:
    """Holds back Ctrl-C and SIGTERM, and acts on the `signal` when its block ends."""

    def __init__(self) -> None:
        self.signal = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "DeferredStop":
        # Only the main thread gets signals, or may set their handlers.
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                number: signal.signal(number, self._note)
                for number in (signal.SIGINT, signal.SIGTERM)
                if signal.getsignal(number) != signal.SIG_IGN
            }
        return self

    def _note(self, number: int, frame: Any) -> None:
        self.signal = int(number)

    def __exit__(self, kind: Any, *details: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self.signal and kind is None:
            if callable(handler := self._handlers.get(self.signal)):
                handler(self.signal, None)
            raise SystemExit(128 + self.signal)
