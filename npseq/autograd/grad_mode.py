"""Whether operations are being recorded."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from npseq import cores

F = TypeVar("F", bound=Callable[..., Any])


class _Mode(threading.local):
    recording = True
    checking = False  # each call goes to anomaly.py, which looks for NaN and infinity
    listener: Callable[..., None] | None = None  # or which hands it to this


mode = _Mode()


class Switch:
    """Sets one flag of this thread's mode, inside a `with` block or a decorated function."""

    flag = "recording"
    value: bool

    @overload
    def __new__(cls, function: F, /) -> F: ...  # type: ignore[misc]
    @overload
    def __new__(cls, *args: bool, **options: bool) -> Self: ...
    def __new__(cls, *args: object, **options: object) -> object:  # type: ignore[misc]
        if args and callable(args[0]):  # a decorator written without parentheses
            return cls()(args[0])
        switch = super().__new__(cls)
        switch._outer = []
        return switch

    _outer: list[bool]

    def __enter__(self) -> None:
        self._outer.append(getattr(mode, self.flag))
        self._set(self.value)

    def __exit__(self, *error: object) -> None:
        self._set(self._outer.pop())

    def _set(self, value: bool) -> None:
        setattr(mode, self.flag, value)
        cores.begin_pass()

    def __call__(self, function: F) -> F:
        def call(*args: Any, **options: Any) -> Any:
            return self._run(function, *args, **options)

        def generate(*args: Any, **options: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its caller does.
            steps, sent = function(*args, **options), None
            try:
                while True:
                    sent = yield self._run(steps.send, sent)
            except StopIteration as stop:
                return stop.value

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(F, functools.wraps(function)(wrapper))

    def _run(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        outer = getattr(mode, self.flag)  # a local, as threads may share a decorated function
        self._set(self.value)
        try:
            return function(*args, **options)
        finally:
            self._set(outer)


class Setter(Switch):
    """A switch that takes effect at once, so that a plain call works as well as `with`."""

    def __init__(self, value: bool) -> None:
        self.value = bool(value)
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)


class no_grad(Switch):
    """Record nothing: results need no gradient, and no activation is kept."""

    value = False


class enable_grad(Switch):
    """Record again, inside `no_grad`."""

    value = True


class inference_mode(Switch):
    """The same as `no_grad`, unless `mode` is False."""

    def __init__(self, mode: bool = True) -> None:
        self.value = not mode


class set_grad_enabled(Setter):
    """Turn recording on or off."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)


def is_grad_enabled() -> bool:
    return mode.recording
