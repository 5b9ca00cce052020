"""The error for bad input, and the checks that every layer of the package shares."""


class InputError(ValueError, RuntimeError):
    """A wrong shape, dtype or argument.

    PyTorch raises ValueError for some of these and RuntimeError for others; this is both.
    """


def refuse_unsupported(name: str, **changed: object) -> None:
    """Refuse each argument whose entry is true, which says that it is not at its default."""
    for argument, is_changed in changed.items():
        if is_changed:
            raise InputError(f"{name}: npseq supports `{argument}` only at its default value")


def check_probability(name: str, p: float) -> None:
    if isinstance(p, bool) or not 0 <= p <= 1:
        raise InputError(f"{name}: the dropout probability must be between 0 and 1, got {p}")
