"""What the user sees, kept apart from what libraries print."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TextIO

from tqdm import tqdm

_screen: TextIO | None = None


def screen() -> TextIO:
    return _screen or sys.stdout


def say(message: str) -> None:
    print(message, file=screen(), flush=True)


class _Lines:
    def write(self, text: str) -> None:
        if text.strip():
            say(text.strip())


def progress(title: str, total: int, done: int = 0) -> tqdm:
    """A bar on a terminal; in a log, a line every half minute."""
    interval = 0.2 if screen().isatty() else 30
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        file=screen() if screen().isatty() else _Lines(),
        mininterval=interval,
        maxinterval=interval,
        delay=0.2,
        bar_format="{desc} {bar:24} {n}/{total}, {remaining} left{postfix}",
    )


@contextmanager
def library_output_to(log: IO[bytes]) -> Iterator[None]:
    """Redirects the file descriptors themselves, since most of the noise comes from C++."""
    global _screen
    streams = {1: sys.stdout, 2: sys.stderr}
    originals = {descriptor: os.dup(descriptor) for descriptor in streams}
    with open(originals[1], "w", encoding="utf-8", closefd=False) as _screen:
        try:
            for descriptor, stream in streams.items():
                stream.flush()
                os.dup2(log.fileno(), descriptor)
            yield
        finally:
            _screen = None
            for descriptor, stream in streams.items():
                stream.flush()
                os.dup2(originals[descriptor], descriptor)
    for original in originals.values():
        os.close(original)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
