"""Where a task's model comes from: the settings, a model file, or published weights."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from npseq import models
from npseq.models.hub import HUB
from npseq.models.pretrained import Pretrained
from npseq.tasks import model_file
from npseq.tasks.base_task import Task
from npseq.tasks.classify import Classify
from npseq.tasks.language_model import ModelLanguage
from npseq.tasks.own_cell import OwnCell, check_given
from npseq.tasks.pretrained import (
    FINE_TUNED,
    NETWORKS,
    BareBERT,
    FineTuned,
    ModelLanguageWithGPT2,
    earlier,
)
from npseq.tasks.settings import Settings, Value
from npseq.tasks.tag import Tag
from npseq.tasks.translate import Translate
from npseq.text.files import FilePath, warn
from npseq.text.subwords import Subwords, parse_tokenizer

TASKS: dict[str, type[Task]] = {t.name: t for t in (Classify, Tag, ModelLanguage, Translate)}

_ALWAYS = ("model", "pretrained", "epochs", "minutes", "seed", "clip", "weight_decay")


def is_network(path: FilePath) -> bool:
    return os.fspath(path).startswith(HUB) or os.path.isdir(path)


def name_of(path: str) -> str:
    """A model file may be passed on, so it does not say where its maker kept things."""
    return path if path.startswith(HUB) else Path(os.path.abspath(path)).name


def begin(
    name: str, options: dict[str, Value], own_cell: OwnCell | None
) -> tuple[Task, model_file.Contents | None]:
    """The task of a new run, and the earlier model whose weights its own are to begin as."""
    if (source := options.get("pretrained")) is None:
        return _settled(TASKS[name], TASKS[name], options, own_cell), None
    path = str(source)
    options = options | {"pretrained": name_of(path)}
    if is_network(path):
        return _fine_tuned(name, path, options), None
    if not os.path.exists(path):
        raise ValueError(
            f"--pretrained: there is no file or folder {path}. For a model on the hub, "
            f"write {HUB}OWNER/NAME"
        )
    saved = model_file.read(path)
    old = restore(saved, path, own_cell)
    if old.name != name:
        raise ValueError(f"--pretrained: {path} is a model for {old.name}, and not for {name}")
    warn_if_unfinished(old, path)
    options = earlier.options_after(old, options, path)
    make = partial(type(old), network=old.network) if isinstance(old, FineTuned) else type(old)
    task = _settled(type(old), make, options, own_cell, earlier.kept_settings(old))
    for role, tokenizer in task.tokenizers.items():
        tokenizer.subwords = old.tokenizers[role].subwords
    return task, saved


def as_published(path: FilePath) -> Task:
    network = models.from_pretrained(path)
    kind = ModelLanguageWithGPT2 if isinstance(network, models.GPT2) else BareBERT
    options: dict[str, Value] = {"pretrained": name_of(os.fspath(path))}
    task = _settled(kind, partial(kind, network=network), options)
    task.build({})
    task.model.eval()
    task.history = []
    return task


def restore(saved: model_file.Contents, path: FilePath, own_cell: OwnCell | None) -> Task:
    check_given(saved.settings, own_cell, path)
    try:
        settings = Settings().changed(saved.settings)
        if saved.network:
            task: Task = FINE_TUNED[settings.task](settings, _stored_network(saved))
        else:
            task = TASKS[settings.task](settings)
            for name, tokenizer in task.tokenizers.items() if settings.tokens == "subwords" else ():
                tokenizer.subwords = Subwords(saved.subwords[name])
        task.own_cell = own_cell
        task.build(saved.vocabularies)
        task.model.load_state_dict(saved.weights, assign=bool(saved.network))
        task.history, task.finished = saved.training["position"]["history"], saved.finished
    except (LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        if own_cell is not None:
            raise ValueError(
                f"{path} does not fit {own_cell.__name__} as it is now: {error}"
            ) from error
        raise model_file.damaged(path) from error
    task.model.eval()
    return task


def warn_if_unfinished(task: Task, path: FilePath) -> None:
    if not task.finished:
        warn(f"{path} is unfinished: its training stopped early, or is still going on")


def _stored_network(saved: model_file.Contents) -> Pretrained:
    """A GPT-2 is the whole model, and a BERT its part `bert`."""
    kind = str(saved.settings["model"])
    prefix = "bert." * (kind == "bert")
    weights = {k.removeprefix(prefix): w for k, w in saved.weights.items() if k.startswith(prefix)}
    network = NETWORKS[kind].from_weights(saved.network or {}, weights)
    network.tokenizer = parse_tokenizer(saved.subwords["input"])
    return network


def _fine_tuned(name: str, path: str, options: dict[str, Value]) -> Task:
    if (kind := FINE_TUNED.get(name)) is None:
        raise ValueError(f"--pretrained: {name} starts only from an earlier model file of its own")
    (wanted,) = kind.choices
    if options.get("model", wanted) != wanted:
        raise ValueError("--pretrained and --model both choose the model; leave out one of the two")
    return _settled(kind, partial(kind, network=NETWORKS[wanted].from_pretrained(path)), options)


def _settled(
    kind: type[Task],
    make: Callable[[Settings], Task],
    options: dict[str, Value],
    own_cell: OwnCell | None = None,
    inherited: dict[str, Value] | None = None,
) -> Task:
    """The task with the options that were given, else those inherited, else its defaults."""
    given = (inherited or {}) | options
    chosen = make(Settings(kind.name, model=kind.choices[0], tokens=kind.tokens).changed(given))
    defaults = kind.defaults(chosen.settings)
    chosen.refuse_unused(options, [*_ALWAYS, *kind.token_options, *defaults])
    task = make(chosen.settings.changed(defaults | given))
    task.own_cell, task.given = own_cell, frozenset(given)
    return task
