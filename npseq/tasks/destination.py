"""The files of a run that writes MODEL.

MODEL             is replaced once, when the run has finished well
MODEL.checkpoint  is the run so far
MODEL.begun       stands in for it until then, so that MODEL is not taken for this run's work
MODEL.earlier     is the checkpoint of an earlier run, until one finishes
MODEL.lock        keeps a second run out. The system frees it however the first one ends
"""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from npseq.tasks import model_file
from npseq.text.files import FilePath, warn
from npseq.utils.serialization import draft_prefix


class Destination:
    def __init__(self, out: FilePath) -> None:
        self.model = os.fspath(out)
        self.checkpoint, self._begun = checkpoint_of(out), f"{self.model}.begun"
        self.earlier = f"{self.model}.earlier"
        self._has_failed = self._checkpoint_is_foreign = False

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuse, before any work, a path that holds something else, is busy or is not writable."""
        from filelock import FileLock, Timeout

        for path in (self.model, self.checkpoint, self.earlier):
            _check_replaceable(path)
        lock = f"{os.path.realpath(self.model)}.lock"
        for path in (lock, self._begun):
            if os.path.exists(path) and (os.path.getsize(path) or not os.path.isfile(path)):
                raise ValueError(f"{path} is in the way; move it, or choose another --out")
        try:
            held = FileLock(lock, timeout=0).acquire()
        except Timeout:
            problem = f"another run is writing {self.model}"
            raise ValueError(f"{problem}; wait for it to end, or choose another --out") from None
        with held:
            for path in (self.model, self.checkpoint):  # what a killed run was writing
                _remove(*glob.glob(f"{glob.escape(draft_prefix(path))}*.tmp"))
            try:
                yield
            except Exception:  # after Ctrl-C the mark stays, as it does after a kill
                _remove(self._begun)
                raise
            finally:
                _remove(lock)

    def to_resume(self) -> str | None:
        if os.path.exists(self.checkpoint):
            return self.checkpoint
        return (
            self.model if os.path.exists(self.model) and not os.path.exists(self._begun) else None
        )

    def begin(self) -> None:
        """Start afresh. Whoever forgot --resume can still get the unfinished run back."""
        Path(self._begun).touch()
        if os.path.exists(self.checkpoint):
            self._checkpoint_is_foreign = True
            warn(
                f"without --resume, the unfinished run in {self.checkpoint} is set aside as "
                f"{self.earlier}, and removed when this one finishes"
            )

    def _set_aside(self) -> None:
        """Of two unfinished runs, keep the one that trained longer."""
        paths = filter(os.path.exists, (self.checkpoint, self.earlier))
        longer = max(
            paths,
            key=lambda path: model_file.read(path).training["position"]["seconds"],
            default=None,
        )
        if longer == self.checkpoint:
            os.replace(self.checkpoint, self.earlier)
        self._checkpoint_is_foreign = False

    def keep(self, contents: model_file.Contents) -> bool:
        """Write a checkpoint. If that fails, training is still worth going on with."""
        try:
            if self._checkpoint_is_foreign:
                self._set_aside()
            model_file.write(self.checkpoint, contents)
        except OSError as error:
            if not self._has_failed:
                warn(f"could not write {self.checkpoint}: {error.strerror}")
            self._has_failed = True
            return False
        _remove(self._begun)
        return True

    def finish(self, contents: model_file.Contents) -> None:
        try:
            model_file.write(self.model, contents)
        except OSError as error:
            if not self.keep(contents):
                raise
            raise OSError(
                f"could not write {self.model}: {error.strerror}. The finished model is in "
                f"{self.checkpoint}; rename it, or repeat the command with --resume"
            ) from None
        _remove(self._begun, self.checkpoint, self.earlier)


def checkpoint_of(model: FilePath) -> str:
    return f"{os.fspath(model)}.checkpoint"


def check_folder(path: FilePath) -> None:
    try:
        with suppress(FileNotFoundError):
            os.stat(path)  # finds a name that is too long
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def _check_replaceable(path: str) -> None:
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"{path!r} is not a file; give --out a file name")
    check_folder(path)
    if not os.path.exists(path):
        return
    if not os.access(path, os.W_OK):
        raise ValueError(f"{path} is read-only, so it is not overwritten; choose another --out")
    try:
        with suppress(FileNotFoundError):  # the checkpoint of a run that has just ended
            model_file.read(path)
    except ValueError as error:
        raise ValueError(f"{error}, so it is not overwritten; choose another --out") from None


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):
            os.remove(path)
