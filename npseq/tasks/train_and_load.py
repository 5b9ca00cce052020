"""`train` and `load`: from a data file to a model file, and back."""

import math
import os
import time
from contextlib import nullcontext
from dataclasses import asdict, replace

import npseq
from npseq import Tensor
from npseq.tasks import curves, model_file, progress, sizing
from npseq.tasks.adversarial import adversarial_loss
from npseq.tasks.base_task import MOST_LOGITS, Task
from npseq.tasks.destination import Destination, checkpoint_of
from npseq.tasks.examples import Batch, Examples, checksum, checksum_of_format_1
from npseq.tasks.origins import (
    TASKS,
    as_published,
    begin,
    is_network,
    name_of,
    restore,
    warn_if_unfinished,
)
from npseq.tasks.own_cell import OwnCell, by_name
from npseq.tasks.pretrained import FineTuned, earlier
from npseq.tasks.reading import DataFile
from npseq.tasks.settings import Value, check_choice, option
from npseq.tasks.trainer import Trainer
from npseq.text.files import FilePath, counted, warn

FEWEST_STEPS = 400  # a small file gets more epochs than the task's usual number
VALIDATION_SHARE = 0.02  # of the minutes, for one validation


def train(
    task: str,
    file: FilePath,
    out: FilePath | None = None,
    *,
    target: FilePath | None = None,
    pretrained: FilePath | None = None,
    valid: FilePath | None = None,
    valid_target: FilePath | None = None,
    resume: bool = False,
    plot: FilePath | None = None,
    encoding: str = "utf-8",
    quoted: bool | None = None,
    skip_bad_rows: bool = False,
    quiet: bool = False,
    **options: Value | OwnCell,
) -> Task:
    """Train a model to classify, tag, model language ("lm") or translate, and write it to `out`.

    The other options are the fields of `Settings`. Without `epochs`, the run ends at the task's
    usual number of epochs or at `minutes`, whichever comes first. `model` may be the class of a
    cell that you wrote. `pretrained` is what to start from: a GPT-2 or BERT, as hf://OWNER/NAME or
    a folder, or an earlier model of the same task.
    """
    check_choice("the task", task, TASKS)
    named, own_cell = by_name(task, options)
    if pretrained is not None:
        named["pretrained"] = os.fspath(pretrained)
    if valid is None and valid_target is not None:
        raise ValueError("--valid-target holds the translations of --valid; give both")
    if plot is not None:
        curves.check_plot(plot, [file, target, valid, valid_target, out, pretrained])
    data = DataFile(file, encoding, quoted, skip_bad_rows, target)
    valid_data = None if valid is None else data._replace(path=valid, target=valid_target)

    run = _Run(None if out is None else Destination(out), quiet)
    with run.destination.claimed() if run.destination else nullcontext():
        run.choose(task, named, resume, own_cell)
        run.read(data, valid_data)
        run.plan(named)
        run.learn()
    if plot is not None:
        curves.plot_history(run.task.history, plot)
    return run.task


def load(path: FilePath, model: OwnCell | None = None) -> Task:
    """The model that `train` wrote, ready to `evaluate`, `predict` or `sample`.

    If it was trained with a cell of your own, `model` is that class. hf://OWNER/NAME or a folder
    gives a GPT-2 as it was published, or a BERT, which can only be inspected.
    """
    if is_network(path):
        return as_published(path)
    if not os.path.exists(path) and os.path.exists(checkpoint := checkpoint_of(path)):
        raise ValueError(
            f"{path} is not there, because its training is unfinished; go on with `npseq train "
            f"--resume`, or use {checkpoint} as it is"
        )
    task = restore(model_file.read(path), path, model)
    warn_if_unfinished(task, path)
    return task


class _Run:
    """One call of `train`, in four stages."""

    def __init__(self, destination: Destination | None, quiet: bool) -> None:
        self.destination, self.quiet, self.began = destination, quiet, time.monotonic()

    def say(self, message: str) -> None:
        if not self.quiet:
            progress.say(message)

    def choose(
        self, name: str, options: dict[str, Value], resume: bool, own_cell: OwnCell | None
    ) -> None:
        """Settle the task and its settings, afresh or from the run to resume."""
        self.source = self.destination.to_resume() if resume and self.destination else None
        self.saved = model_file.read(self.source) if self.source else None
        if self.source and self.saved:
            self.task = _resumed(name, self.saved, options, self.source, own_cell)
            self.say(f"Going on from {self.source}{', a finished model' * self.saved.finished}.")
        else:
            self.task, self.earlier = begin(name, options, own_cell)
            if "pretrained" in options:  # a download does not count against the minutes
                self.began = time.monotonic()
            if resume:
                self.say("There is no checkpoint to resume, so training starts afresh.")
            if self.destination:
                self.destination.begin()
        if self.task.settings.epochs is None and self.task.settings.minutes is None:
            self.task.settings = replace(self.task.settings, minutes=self.task.minutes)

    def read(self, file: DataFile, valid_file: DataFile | None) -> None:
        """Read the examples, and make a model that fits them."""
        task, saved = self.task, self.saved
        self.split = saved.split if saved else 2
        task.deadline = self.began + 60 * (task.settings.minutes or math.inf)
        examples = task.read(file)
        if valid_file is None:
            self.train, self.valid = task.hold_out(examples, by_text=self.split > 1)
        else:
            self.train, self.valid = examples, task.read(valid_file)
            if seen := self.valid.x.count_in(self.train.x):
                problem = f"{seen:,} of its {counted(len(self.valid), 'text')} are in {file.path}"
                warn(f"{valid_file.path}: {problem} too, which flatters the validation scores")
        task.deadline = math.inf

        self.data = (checksum if self.split > 1 else checksum_of_format_1)(self.train, self.valid)
        if saved is None:
            self.vocabularies = task.collect(self.train, examples, file.path)
            if not isinstance(task, FineTuned):
                sizing.fit(task, self.vocabularies, self.train)
            npseq.manual_seed(task.settings.seed)
            if self.earlier:
                self.vocabularies = earlier.carry_over(self.earlier, task, self.vocabularies)
            else:
                task.build(self.vocabularies)
        elif saved.data == self.data:
            self.vocabularies = saved.vocabularies
        else:
            raise _another_run(
                saved, f"{self.source} was trained on other data", "give the same files"
            )
        if valid_file is not None:
            task.check(self.valid, valid_file.path)
        task.prepare(self.train)
        for line in task.show(examples):
            self.say(line)

    def plan(self, options: dict[str, Value]) -> None:
        """Fit the batch to the memory, the epochs to the data, and the validation to the time."""
        task = self.task
        if self.saved is None and "batch_size" not in options:
            most = max(int(MOST_LOGITS / task.logits_per_example(self.train)), 1)
            task.settings = replace(task.settings, batch_size=min(task.settings.batch_size, most))
        if task.settings.epochs is None:
            enough = math.ceil(FEWEST_STEPS / len(task.batches(self.train)))
            task.settings = replace(task.settings, epochs=max(task.epochs, enough))

        self.validated, self.seconds_each = None, 0.0
        if task.settings.minutes is not None:
            allowed = VALIDATION_SHARE * 60 * task.settings.minutes
            self.seconds_each = _seconds_to_validate_one(task, self.valid, allowed)
            self.validated = max(int(allowed / self.seconds_each), 1)
        if self.saved is not None:  # its earlier scores must stay comparable
            self.validated = self.saved.validated
        self.scored = self.valid.spread(self.validated or len(self.valid))
        self.say(self._describe())

    def learn(self) -> None:
        task, destination = self.task, self.destination
        self.trainer = trainer = Trainer(
            task.model,
            lambda rng: task.batches(self.train, rng),
            self._loss,
            self._validate,
            task.settings,
            task.best_by,
            task.paces(),
            task.warm_up,
            task.luck / math.sqrt(len(self.scored)),
        )
        trainer.validation_seconds = self.seconds_each * len(self.scored)
        if self.saved:
            trainer.load_state_dict(self.saved.training)
            self.saved = None  # frees its weights
        task.history = trainer.history

        def checkpoint() -> None:
            if destination:
                destination.keep(self._contents(in_progress=True))

        try:
            trainer.run(checkpoint, time.monotonic() - self.began, self.quiet)
        except FloatingPointError as error:
            if destination and trainer.history and destination.keep(self._contents()):
                error.args = (f"{error}. The best weights are in {destination.checkpoint}",)
            raise
        except KeyboardInterrupt:
            if destination and os.path.exists(destination.checkpoint):
                message = f"interrupted; --resume goes on from {destination.checkpoint}"
                raise KeyboardInterrupt(message) from None
            raise
        task.finished = True
        if destination:
            destination.finish(self._contents(finished=True))

        if trainer.at.epochs_done < 1:
            steps, part = counted(trainer.at.steps, "step"), f"{100 * trainer.at.epochs_done:.2g}%"
            self.say(f"The time allowed {steps}, on {part} of the data; more --minutes would help.")
        if best := trainer.best:
            scores = (f"{k} {v:.4f}" for k, v in best.items() if k not in ("epoch", "train_loss"))
            on = "on the training data," if self.valid is self.train else "validation"
            self.say(f"Kept the weights of epoch {best['epoch']:.3g}: {on} {', '.join(scores)}")

    def _loss(self, batch: Batch) -> Tensor:
        task = self.task
        if not (epsilon := task.settings.adversarial):
            return task.loss(batch)
        embedding = task.model.get_submodule("embedding")
        return adversarial_loss(lambda: task.loss(batch), embedding, epsilon)

    def _validate(self) -> dict[str, float]:
        scores = self.task.validate(self.scored)
        if "loss" not in scores:
            raise ValueError("no label of the --valid file is in the training file")
        if not self.quiet and math.isfinite(scores["loss"]) and (remark := self.task.remark()):
            self.say(f"epoch {self.trainer.at.epochs_done:.3g}, {remark}")
        return scores

    def _contents(self, in_progress: bool = False, finished: bool = False) -> model_file.Contents:
        task, trainer = self.task, self.trainer
        return model_file.Contents(
            settings=asdict(task.settings),
            vocabularies=self.vocabularies,
            subwords={k: known for k, t in task.tokenizers.items() if (known := t.description)},
            network=task.network.config if isinstance(task, FineTuned) else None,
            weights=trainer.best_weights if trainer.history else task.model.state_dict(),
            finished=finished,
            data=self.data,
            split=self.split,
            validated=None if len(self.scored) == len(self.valid) else len(self.scored),
            training=trainer.state_dict(in_progress),
        )

    def _describe(self) -> str:
        task, settings = self.task, self.task.settings
        used = ["model", "pretrained", *task.defaults(settings), "epochs", "minutes", "seed"]
        values = {name: getattr(settings, name) for name in used if not name.endswith("_column")}
        checking = f"{len(self.scored):,}"
        if self.valid is self.train:
            checking = "the same, having too few different ones to split,"
        elif len(self.scored) < len(self.valid):
            checking += f" (of {len(self.valid):,}, to keep the time)"
        return (
            f"{counted(len(self.train), 'example')} ({self.train.x.lengths.sum():,} tokens) to "
            f"train on and {checking} to validate on; {len(task.vocabulary):,} tokens known, "
            f"{sum(p.numel() for p in task.model.parameters()):,} weights\n"
            + ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in values.items() if v is not None)
        )


def _seconds_to_validate_one(task: Task, valid: Examples, allowed: float) -> float:
    """Timed on more and more examples, until all would fit in the time or a good part is used."""
    task.model.eval()
    count = 1
    while True:
        began = time.monotonic()
        with npseq.no_grad():
            task.validate(some := valid.spread(count))
        seconds = max(time.monotonic() - began, 1e-6)
        each = seconds / len(some)
        if each * len(valid) <= allowed or (count > 1 and seconds > allowed / 5):
            return each
        count *= 2 if seconds > allowed / 20 else 4


def _resumed(
    name: str,
    saved: model_file.Contents,
    options: dict[str, Value],
    path: str,
    own_cell: OwnCell | None,
) -> Task:
    """The saved task. Only the length of the run and the learning rate may change."""
    task = restore(saved, path, own_cell)
    for key, value in {"task": name, **options}.items():
        was = getattr(task.settings, key, None)
        if key == "pretrained":
            value, was = name_of(str(value)), was and was.partition(earlier.FROM)[0]
        # Another name or number for a column is judged by the data that it gives.
        if value != was and key not in ("epochs", "minutes", "lr") and "_column" not in key:
            what = "the task" if key == "task" else option(key)
            how = f"without {what}" if was is None else f"with {what} {was}, not {value}"
            raise _another_run(saved, f"{path} was trained {how}", "drop it")
    if "epochs" in options or "minutes" in options:
        options = {"epochs": None, "minutes": None, **options}
    task.settings = task.settings.changed(options | {"pretrained": task.settings.pretrained})
    return task


def _another_run(saved: model_file.Contents, problem: str, mend: str) -> ValueError:
    """Starting afresh unasked would replace a model that the user meant to go on from."""
    if saved.finished:  # all that a run leaves if it is killed while Python is still starting
        problem += ". It is finished, and no later run has left anything to resume"
    return ValueError(f"{problem}; {mend}, or drop --resume to start afresh")
