"""Standard error, for a run that must outlive whoever was reading it."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO, cast

if TYPE_CHECKING:
    from tqdm import tqdm


class _Stderr:
    def write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except (OSError, ValueError, AttributeError):  # broken, closed, or never there
            # Python flushes it again at exit, and would then change the exit status.
            with suppress(OSError, ValueError, AttributeError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stderr.fileno())

    def flush(self) -> None:
        pass

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)


STDERR = cast(TextIO, _Stderr())


def say(message: str) -> None:
    """Print a line, above the bar if there is one."""
    from tqdm import tqdm

    tqdm.write(message, STDERR)


def progress_bar(done: float, quiet: bool) -> "tqdm":
    from tqdm import tqdm

    watched = False
    with suppress(ValueError, AttributeError):
        watched = sys.stderr.isatty()
    return tqdm(
        total=1.0,
        initial=done,
        file=STDERR,
        bar_format="{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
        disable=quiet,
        dynamic_ncols=watched,
        mininterval=0.2 if watched else 10.0,
        smoothing=0,
    )
