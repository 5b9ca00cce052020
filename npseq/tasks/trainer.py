"""The one training loop. It knows a model, its batches and its loss, and nothing of any task."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Generic, NotRequired, TypedDict, TypeVar

import numpy as np

import npseq
from npseq import Tensor, nn, optim
from npseq.tasks.progress import progress_bar
from npseq.tasks.settings import Settings

WARM_UP = 0.03
BLOW_UP = 20  # a running loss this many times the first one has diverged
CHECKPOINT_SECONDS = 2.0  # or longer, so that saving takes 2% of a run at most
SAVING_SPEED = 200e6  # bytes a second, as a guess until it is known
TOO_FEW_STEPS = 10  # to be called training

AnyBatch = TypeVar("AnyBatch")


class OutOfTime(ValueError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"no time is left to train: {cause}. No model is written; give more --minutes"
        )


class TrainerState(TypedDict):
    position: dict[str, Any]
    weights: NotRequired[dict[str, Tensor]]
    optimizer: NotRequired[dict[str, Any]]
    generator: NotRequired[Tensor]


@dataclass
class _Position:
    """How far a run has come. With the weights, Adam's state and the generator, it is the run."""

    epoch: int = 0
    batch: int = 0  # within the epoch
    steps: int = 0
    epochs_done: float = 0.0
    seconds: float = 0.0
    progress: float = 0.0  # from 0 to 1, by epochs or by the clock, whichever is ahead
    validated_at: float = 0.0  # progress
    first_loss: float | None = None
    running_loss: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    history: list[dict[str, float]] = field(default_factory=list)


class Trainer(Generic[AnyBatch]):
    """AdamW with clipping, on a learning rate that falls to zero as the epochs or minutes run out.

    batches(rng)  lists one epoch's batches, drawing any randomness from the NumPy generator
    loss(batch)   is the mean loss of one of them
    validate()    scores the model on held-out data, as a dict with "loss" in it
    best_by       names the score that picks the weights to keep: the lowest loss, else the highest
    paces         gives some of the parameters a multiple of the learning rate
    warm_up       is the part of the run in which the learning rate rises
    margin        keeps the latest weights that score less than this from the best

    Of the settings it reads epochs, minutes, lr, weight_decay, clip and seed.
    """

    def __init__(
        self,
        model: nn.Module,
        batches: Callable[[np.random.Generator], Sequence[AnyBatch]],
        loss: Callable[[AnyBatch], Tensor],
        validate: Callable[[], dict[str, float]],
        settings: Settings,
        best_by: str = "loss",
        paces: Mapping[Tensor, float] | None = None,
        warm_up: float = WARM_UP,
        margin: float = 0.0,
    ) -> None:
        if settings.epochs is None and settings.minutes is None:
            raise ValueError("Trainer: the settings need epochs or minutes, or the run never ends")
        self.model, self.settings, self.best_by = model, settings, best_by
        self._batches, self._loss, self._validate = batches, loss, validate
        self._warm_up, self._margin = warm_up, margin
        self._groups: dict[float, list[Tensor]] = {}
        for parameter in model.parameters():
            self._groups.setdefault((paces or {}).get(parameter, 1.0), []).append(parameter)
        self.optimizer = optim.AdamW(
            [{"params": parameters} for parameters in self._groups.values()],
            settings.lr,
            betas=(0.9, 0.99),
            weight_decay=settings.weight_decay,
        )
        self.at = _Position()
        self.best_weights = self._copy_weights()
        # What the clock must leave room for. A caller may know the first before it is measured.
        self.validation_seconds = self._step_seconds = 0.0
        size = sum(weight.numpy().nbytes for weight in self.best_weights.values())
        self._saving_seconds = size / SAVING_SPEED

    @property
    def history(self) -> list[dict[str, float]]:
        """For each validation: its epoch, the mean train_loss since the last, and its scores."""
        return self.at.history

    @property
    def best(self) -> dict[str, float] | None:
        """The entry of the history that belongs to `best_weights`."""
        if not self.history:
            return None
        by, sign = self.best_by, 1 if self.best_by == "loss" else -1
        top = min(self.history, key=lambda s: (sign * s[by], s["loss"]))
        return next((s for s in self.history[::-1] if abs(s[by] - top[by]) < self._margin), top)

    def run(
        self, checkpoint: Callable[[], None] = lambda: None, spent: float = 0.0, quiet: bool = False
    ) -> None:
        """Train to the end, and leave the best weights in the model.

        `checkpoint` is called between steps every few seconds, and on Ctrl-C before the
        KeyboardInterrupt goes on. `spent` is the part of the time, in seconds, that is already
        gone. A run that diverges raises FloatingPointError, with the best weights in place too.
        One whose minutes allow next to no steps raises OutOfTime, a ValueError.
        """
        at = self.at
        self._origin = time.monotonic() - at.seconds - spent
        self._start = spent  # the schedule begins here
        if at.epochs_done:  # a resumed run, which may have been given more epochs or minutes
            at.progress = self._progress()
            at.validated_at = min(at.validated_at, at.progress)
        elif self._progress() >= 1:
            raise OutOfTime(f"reading and preparing took {spent:.1f} seconds")
        # A checkpoint holds the weights, the best ones and Adam's two moments.
        next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, 10 * 4 * self._saving_seconds)
        bar = progress_bar(min(at.progress, 1.0), quiet)
        # Overflow shows in the loss or the gradient, and is reported there with its cause.
        with bar, _deferred_interrupt() as interrupt, np.errstate(all="ignore"):
            try:
                for steps, _ in enumerate(self._steps(), 1):
                    speed = steps / max(bar.format_dict["elapsed"], 1e-3)
                    status = f"epoch {at.epochs_done:.1f}, loss {at.running_loss:.3f}"
                    bar.set_postfix_str(f"{status}, {speed:.1f} steps/s", refresh=False)
                    bar.update(min(at.progress, 1.0) - bar.n)
                    if at.progress >= 1:
                        break
                    if interrupt.is_set():
                        checkpoint()
                        raise KeyboardInterrupt
                    if (now := time.monotonic()) > next_checkpoint and self._worth_saving():
                        checkpoint()
                        took = time.monotonic() - now
                        next_checkpoint = now + max(CHECKPOINT_SECONDS, 50 * took)
            except FloatingPointError:
                at.running_loss, at.losses = 0.0, []
                self._keep_best()
                raise
        self._keep_best()

    def _worth_saving(self) -> bool:
        """Not before anything is learned, nor when saving would take the time that is left."""
        left = self.at.seconds * (1 - self.at.progress) / max(self.at.progress, 1e-9)
        return self.at.steps >= TOO_FEW_STEPS and left > 3 * 4 * self._saving_seconds

    def _steps(self) -> Iterator[None]:
        """Take one step at a time. At each yield the run can be saved, and resumed exactly."""
        at = self.at
        self.model.train()
        if at.progress >= 1 and at.losses:  # resumed with no time left, and these steps unscored
            self._record()
        while at.progress < 1:
            batches = self._batches(np.random.default_rng([self.settings.seed, at.epoch]))
            for batch in batches[at.batch :]:
                at.batch += 1
                at.epochs_done = at.epoch + at.batch / len(batches)
                before, at.progress = at.progress, self._progress()
                self._timed_step(batch, min((before + at.progress) / 2, 0.999))
                if at.batch == len(batches):
                    at.epoch, at.batch = at.epoch + 1, 0

                gap = at.progress - at.validated_at
                if at.progress >= 1 or gap >= self._gap_to_validate():
                    self._record()
                at.seconds = time.monotonic() - self._origin - self._start
                yield

    def _gap_to_validate(self) -> float:
        """After an epoch, unless they are too short for it; within one, if they are long."""
        at = self.at
        if at.batch == 0:
            return max(
                0.015, 5 * self.validation_seconds / (60 * (self.settings.minutes or math.inf))
            )
        return 0.25 if at.progress > at.epochs_done / self._epochs() else math.inf

    def _epochs(self) -> float:
        return self.settings.epochs or math.inf

    def _progress(self) -> float:
        by_epochs = self.at.epochs_done / self._epochs()
        if self.settings.minutes is None:
            return by_epochs
        # Leave time to step, validate and save once more.
        reserve = 2 * (self._step_seconds + self.validation_seconds) + self._saving_seconds
        span = 0.98 * 60 * self.settings.minutes - reserve - self._start
        elapsed = time.monotonic() - self._origin - self._start
        return max(by_epochs, elapsed / span if span > 0 else 1.0)

    def _timed_step(self, batch: AnyBatch, progress: float) -> None:
        at, began = self.at, time.monotonic()
        self._step(batch, progress)
        at.steps += 1
        self._step_seconds += (time.monotonic() - began - self._step_seconds) / min(at.steps, 10)
        if at.progress >= 1 > at.epochs_done and at.steps < TOO_FEW_STEPS:
            cause = f"reading took {self._start:.1f} seconds, and a step {self._step_seconds:.2g}"
            raise OutOfTime(cause)

    def _step(self, batch: AnyBatch, progress: float) -> None:
        at, settings = self.at, self.settings
        lr = settings.lr * min(progress / self._warm_up, (1 - progress) / (1 - self._warm_up))
        for group, pace in zip(self.optimizer.param_groups, self._groups):
            group["lr"] = pace * lr

        self.optimizer.zero_grad()
        loss = self._loss(batch)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), settings.clip).item()

        value = loss.item()
        if at.first_loss is None:
            at.first_loss = at.running_loss = value
        at.running_loss += 0.1 * (value - at.running_loss)
        if not math.isfinite(value + norm):
            raise self._diverged(f"the loss is {value:.3g} and the gradient's norm {norm:.3g}")
        if at.running_loss > BLOW_UP * max(at.first_loss, 1.0):
            raise self._diverged(f"the loss grew from {at.first_loss:.3g} to {value:.3g}")
        at.losses.append(value)
        self.optimizer.step()

    def _record(self) -> None:
        at, began = self.at, time.monotonic()
        self.model.eval()
        with npseq.no_grad():
            scores = self._validate()
        self.model.train()
        if not scores["loss"] <= BLOW_UP * max(at.first_loss or 0.0, 1.0):
            raise self._diverged(f"the validation loss is {scores['loss']:.3g}")

        mean = sum(at.losses) / len(at.losses)
        at.history.append({"epoch": at.epochs_done, "train_loss": mean, **scores})
        at.losses, at.validated_at = [], at.progress
        if self.best is at.history[-1]:
            self.best_weights = self._copy_weights()
        self.validation_seconds = time.monotonic() - began

    def _diverged(self, cause: str) -> FloatingPointError:
        return FloatingPointError(
            f"training diverged in epoch {math.ceil(self.at.epochs_done)}: {cause}; "
            f"try a learning rate (--lr) below {self.settings.lr:g}"
        )

    def _copy_weights(self) -> dict[str, Tensor]:
        """Frozen ones need no copy."""
        parameters = self.model.named_parameters(remove_duplicate=False)
        frozen = {name for name, parameter in parameters if not parameter.requires_grad}
        return {k: w if k in frozen else w.clone() for k, w in self.model.state_dict().items()}

    def _keep_best(self) -> None:
        self.model.load_state_dict(self.best_weights)
        self.model.eval()

    def state_dict(self, in_progress: bool = True) -> TrainerState:
        """What resuming needs beside the best weights. A finished run needs only its position."""
        state: TrainerState = {"position": asdict(self.at)}
        if in_progress:
            state["weights"] = self.model.state_dict()
            state["optimizer"] = self.optimizer.state_dict()
            state["generator"] = npseq.get_rng_state()
        return state

    def load_state_dict(self, state: TrainerState) -> None:
        """Resume. The model held the best weights when this Trainer was made."""
        self.at = _Position(**state["position"])
        self.at.steps = self.at.steps or TOO_FEW_STEPS  # format 1 kept no count
        if "weights" in state:
            self.model.load_state_dict(state["weights"])
            self.optimizer.load_state_dict(state["optimizer"])
            npseq.set_rng_state(state["generator"])
        else:  # a finished run kept no generator. Going on from it must repeat all the same
            npseq.manual_seed(self.settings.seed ^ self.at.steps)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Hold the first Ctrl-C back until a step is whole. A second one acts at once."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield pressed
        return

    def hold(*_: object) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    previous = signal.signal(signal.SIGINT, hold)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
