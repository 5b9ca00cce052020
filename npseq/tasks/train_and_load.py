"""`train` and `load`: from a data file to a model file, and back."""

import importlib.util
import math
import os
import sys
import time
import zlib
from dataclasses import asdict, replace
from typing import Any

import npseq
from npseq.tasks import model_file
from npseq.tasks.base_task import Example, Task
from npseq.tasks.classify import Classify
from npseq.tasks.language_model import ModelLanguage
from npseq.tasks.settings import Settings, check_choice, option
from npseq.tasks.tag import Tag
from npseq.tasks.trainer import Trainer
from npseq.tasks.translate import Translate
from npseq.text.files import FilePath

TASKS: dict[str, type[Task]] = {t.name: t for t in (Classify, Tag, ModelLanguage, Translate)}
FEWEST_STEPS = 400  # a small file gets more epochs than the task's usual number
_ALWAYS = (
    "model",
    "epochs",
    "minutes",
    "seed",
    "clip",
    "weight_decay",
    "min_count",
    "vocabulary_size",
    "lower",
)


def train(
    task: str,
    file: FilePath,
    out: FilePath | None = None,
    *,
    valid: FilePath | None = None,
    resume: bool = False,
    plot: FilePath | None = None,
    encoding: str = "utf-8",
    quoted: bool | None = None,
    quiet: bool = False,
    **options: Any,
) -> Task:
    """Train a model to classify, tag, model language ("lm") or translate, and write it to `out`.

    The other options are the fields of `Settings`. Without `epochs`, the run ends at the task's
    usual number of epochs or at `minutes`, whichever comes first.
    """
    began = time.monotonic()

    def say(message: str) -> None:
        if not quiet:
            print(message, file=sys.stderr)

    check_choice("the task", task, TASKS)
    if out is not None:
        model_file.check_destination(out)
    if plot is not None:
        _check_plot(plot, [file, valid, out])
    saved = model_file.read(out) if resume and out is not None and os.path.exists(out) else None
    if resume and saved is None:
        say("There is no checkpoint to resume, so training starts afresh.")
    job = _resumed(task, saved, options, out) if saved else _fresh(task, options)

    examples = job.read(file, encoding, quoted)
    parts = (
        job.hold_out(examples) if valid is None else (examples, job.read(valid, encoding, quoted))
    )
    data = _checksum(parts)
    if saved is None:
        npseq.manual_seed(job.settings.seed)
        vocabularies = job.collect(parts[0], examples, file)
        job.build(vocabularies)
    elif saved.get("data") == data:
        vocabularies = saved["vocabularies"]
    else:
        raise ValueError(f"{out} was trained on other data; give the same files, or drop --resume")
    train_items, valid_items = job.encode(parts[0], file), job.encode(parts[1], valid or file)
    job.prepare(train_items)

    if job.settings.epochs is None:
        enough = math.ceil(FEWEST_STEPS / len(job.batches(train_items)))
        minutes = job.settings.minutes or job.minutes
        job.settings = replace(job.settings, epochs=max(job.epochs, enough), minutes=minutes)
    say(_describe(job, *parts))

    trainer = Trainer(
        job.model,
        lambda rng: job.batches(train_items, rng),
        job.loss,
        lambda: job.validate(valid_items),
        job.settings,
        job.best_by,
    )
    if saved:
        trainer.load_state_dict(saved["training"])
    job.history = trainer.history

    def save(in_progress: bool = True) -> None:
        if out is not None:
            model_file.write(
                out,
                settings=asdict(job.settings),
                vocabularies=vocabularies,
                weights=trainer.best_weights if trainer.history else job.model.state_dict(),
                data=data,
                training=trainer.state_dict(in_progress),
            )

    try:
        trainer.run(save, time.monotonic() - began, quiet)
    except FloatingPointError:
        if trainer.history or not (out and os.path.exists(out)):  # else an earlier model is better
            save(in_progress=False)
        raise
    except KeyboardInterrupt:
        if out is None or not os.path.exists(out):
            raise
        raise KeyboardInterrupt(f"interrupted; --resume goes on from {out}") from None
    save(in_progress=False)

    if best := trainer.best:
        scores = (f"{k} {v:.4f}" for k, v in best.items() if k not in ("epoch", "train_loss"))
        say(f"Kept the weights of epoch {best['epoch']:.3g}: validation {', '.join(scores)}")
    if plot is not None:
        _plot(job.history, plot)
    return job


def load(path: FilePath) -> Task:
    """The model that `train` wrote, ready to `evaluate`, `predict` or `sample`."""
    return _restore(model_file.read(path), path)


def _restore(saved: dict[str, Any], path: FilePath | None) -> Task:
    try:
        settings = Settings(**saved["settings"])
        job = TASKS[settings.task](settings)
        job.build(saved["vocabularies"])
        job.model.load_state_dict(saved["weights"])
        job.history = saved["training"]["position"]["history"]
    except (LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: its parts do not fit together") from error
    job.model.eval()
    return job


def _fresh(task: str, options: dict[str, Any]) -> Task:
    kind = TASKS[task]
    options = {"model": kind.choices[0], **options}
    chosen = kind(Settings(task, **options))
    defaults = kind.defaults(chosen.settings)
    chosen.refuse_unused(options, [*_ALWAYS, *defaults])
    return kind(Settings(task, **(defaults | options)))


def _resumed(
    task: str, saved: dict[str, Any], options: dict[str, Any], out: FilePath | None
) -> Task:
    """The saved task. Only the length of the run and the learning rate may change."""
    job = _restore(saved, out)
    for name, value in {"task": task, **options}.items():
        was = getattr(job.settings, name, None)
        if value != was and name not in ("epochs", "minutes", "lr"):
            what = "the task" if name == "task" else option(name)
            raise ValueError(
                f"{out} was trained with {what} {was}, not {value}; drop it or --resume"
            )
    if "epochs" in options or "minutes" in options:
        options = {"epochs": None, "minutes": None, **options}
    job.settings = replace(job.settings, **options)
    return job


def _checksum(parts: tuple[list[Example], list[Example]]) -> int:
    crc = 0
    for examples in parts:
        for example in examples:
            crc = zlib.crc32("\0".join([*example.x, "", *example.y, ""]).encode(), crc)
        crc = zlib.crc32(b"\1", crc)
    return crc


def _describe(job: Task, train: list[Example], valid: list[Example]) -> str:
    settings = job.settings
    used = ["model", *job.defaults(settings), "epochs", "minutes", "seed"]
    values = {name: getattr(settings, name) for name in used if not name.endswith("_column")}
    tokens = sum(len(example.x) for example in train)
    checking = "the same, being too few to split," if valid is train else f"{len(valid):,}"
    return (
        f"{len(train):,} examples ({tokens:,} tokens) to train on and {checking} to validate on; "
        f"{len(job.vocabulary):,} tokens known, "
        f"{sum(p.numel() for p in job.model.parameters()):,} weights\n"
        + ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in values.items() if v is not None)
    )


def _check_plot(plot: FilePath, others: list[FilePath | None]) -> None:
    """Refuse now what would fail after the training."""
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("--plot needs matplotlib: pip install 'npseq[plot]'")
    check_choice(
        "the suffix of --plot", os.path.splitext(plot)[1].lower(), (".png", ".svg", ".pdf")
    )
    if os.path.realpath(plot) in [os.path.realpath(path) for path in others if path]:
        raise ValueError(f"--plot would overwrite {plot}; choose another name")
    model_file.check_folder(plot)


def _plot(history: list[dict[str, float]], plot: FilePath) -> None:
    from matplotlib.figure import Figure

    from npseq.study import plot_learning_curves

    def curve(name: str) -> dict[float, float]:
        return {entry["epoch"]: entry[name] for entry in history}

    score = next((name for name in ("f1", "accuracy") if history and name in history[0]), None)
    figure = Figure(figsize=(10 if score else 6, 4), layout="constrained")
    axes = figure.subplots(1, 2 if score else 1, squeeze=False)[0]
    plot_learning_curves({"training": curve("train_loss"), "validation": curve("loss")}, ax=axes[0])
    if score:
        plot_learning_curves({"validation": curve(score)}, ylabel=score, ax=axes[1])
    figure.savefig(plot)
