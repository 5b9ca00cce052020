"""Going on from an earlier model of the same task, on another file."""

from npseq import no_grad
from npseq.tasks.base_task import Task, Vocabularies
from npseq.tasks.model_file import Contents
from npseq.tasks.pretrained.fine_tuned import FineTuned
from npseq.tasks.settings import Value, option

FROM = ", from "  # between the name of a model and that of the weights which it began from
SLOWER = 3  # than from scratch, so that the first steps do not undo what it knows
# Its weights and tokens fit only these
_FIXED = (
    "model", "cell", "score", "embedding", "hidden", "layers", "heads", "bidirectional", "tokens",
    "lower",
)  # fmt: skip


def kept_settings(old: Task) -> dict[str, Value]:
    kept = {name: getattr(old.settings, name) for name in _FIXED}
    if isinstance(old, FineTuned):  # its usual rate is low already
        return kept
    return kept | {"lr": float(old.defaults(old.settings)["lr"] or 0) / SLOWER}


def options_after(old: Task, options: dict[str, Value], path: str) -> dict[str, Value]:
    for name in _FIXED:
        if options.get(name, was := getattr(old.settings, name)) != was:
            raise ValueError(
                f"--pretrained: {path} has {option(name)} {was}, and its weights fit no other; "
                f"leave out {option(name)}"
            )
    names = filter(None, [options["pretrained"], old.settings.pretrained])
    return options | {"pretrained": FROM.join(map(str, names))}


@no_grad()
def carry_over(old: Contents, task: Task, found: Vocabularies) -> Vocabularies:
    """Build the task's model with the old weights in it, and return its vocabularies.

    The new file's tokens come after the old ones, so a table of tokens keeps its first rows. The
    labels are the new file's, and one that the old model had keeps its row of the output layer.
    """
    vocabularies = {
        name: tokens if name == "labels" else list(dict.fromkeys(old.vocabularies[name] + tokens))
        for name, tokens in found.items()
    }
    task.build(vocabularies)
    old_labels, labels = old.vocabularies.get("labels", []), found.get("labels", [])
    for name, weight in task.model.state_dict().items():
        if labels and name.startswith("output."):
            for row, label in enumerate(old_labels):
                if (new_row := task.labels.id_of(label)) >= 0:  # type: ignore[attr-defined]
                    weight[new_row] = old.weights[name][row]
        elif name != "transitions" or labels == old_labels:
            weight[tuple(map(slice, old.weights[name].shape))] = old.weights[name]
    return vocabularies
