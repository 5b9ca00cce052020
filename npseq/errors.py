"""The error for bad input, and the checks that every layer of the package shares."""

import sys
import warnings


class InputError(ValueError, RuntimeError):
    """A wrong shape, dtype or argument.

    PyTorch raises ValueError for some of these and RuntimeError for others; this is both.
    """


def warn(slip: str) -> None:
    """Warn at the user's line, however many of npseq's calls and NumPy's decorators lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("npseq.", "numpy.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(slip, stacklevel=level)


def refuse_unsupported(name: str, **changed: object) -> None:
    """Refuse each argument whose entry is true, which says that it is not at its default."""
    for argument, is_changed in changed.items():
        if is_changed:
            raise InputError(f"{name}: npseq supports `{argument}` only at its default value")


def check_probability(name: str, p: float) -> None:
    if isinstance(p, bool) or not 0 <= p <= 1:
        raise InputError(f"{name}: the dropout probability must be between 0 and 1, got {p}")
