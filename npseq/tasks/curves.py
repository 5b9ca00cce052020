"""The learning curves that `--plot` draws."""

import importlib.util
import os

from npseq.tasks.destination import check_folder
from npseq.tasks.settings import check_choice
from npseq.text.files import FilePath


def check_plot(plot: FilePath, others: list[FilePath | None]) -> None:
    """Refuse now what would fail after the training."""
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("--plot needs matplotlib: pip install 'npseq[plot]'")
    check_choice(
        "the suffix of --plot", os.path.splitext(plot)[1].lower(), (".png", ".svg", ".pdf")
    )
    if os.path.realpath(plot) in [os.path.realpath(path) for path in others if path]:
        raise ValueError(f"--plot would overwrite {plot}; choose another name")
    check_folder(plot)


def plot_history(history: list[dict[str, float]], plot: FilePath) -> None:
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
