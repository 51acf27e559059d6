"""One line on standard error that says what a long command is doing."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import cast

COMPILING = "Compiling the kernels, once: this takes some seconds."


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Gives what sets the line. It shows on a terminal only, and is gone afterwards."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{text[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)

    def say_compiling() -> None:
        show("")
        print(COMPILING, file=sys.stderr, flush=True)

    try:
        with on_compiling(say_compiling):
            yield show
    finally:
        show("")


def says_compiling(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that has no progress to show."""
    return working()(command)


def on_compiling(say: Callable[[], None]) -> AbstractContextManager[object]:
    """Says it once, when the first kernel turns out not to be cached."""
    from numba.core import event

    class Compiling(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say()

        def on_end(self, _: object) -> None:
            """Nothing to say."""

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Compiling()))
