"""Plots. All but `plot_heads` draw on `ax`, or on a new figure, and return the axes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.study.lettering import drawable, token_label
from npseq.study.lettering import plain_text as plain_text
from npseq.study.notation import as_array, most_telling

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

LINE, SPACE = 0.16, 0.03  # inches: the height of a label, and the least gap between two
BAR = 0.12  # inches, the width of a colour bar
LARGEST = 24  # inches, for a side of a new figure


def plot_gradients(gradients: object, *, ax: Axes | None = None) -> Axes:
    """The gradient's norm against the time step, on a log scale.

    `gradients` is (time, ...), such as a trace's "da", or a dict of those by name.
    """
    curves = {}
    for name, gradient in _by_name(gradients).items():
        g = as_array(gradient)
        if g.ndim == 0 or g.size == 0:
            raise InputError(f"plot_gradients: expected (time, ...), got shape {g.shape}")
        # NaN is padding. hypot neither overflows nor underflows, as a sum of squares would.
        norms = np.hypot.reduce(np.where(np.isnan(g), 0, abs(g)).reshape(len(g), -1), axis=1)
        curves[name] = np.where(norms > 0, norms, np.nan)
    return plot_learning_curves(curves, xlabel="time step", ylabel="gradient norm", log=True, ax=ax)


def plot_learning_curves(
    curves: object,
    *,
    xlabel: str = "epoch",
    ylabel: str = "loss",
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """A curve, or a dict of curves by name. Each is the values at 1, 2, ..., or a dict {x: y}."""
    ax = _axes(ax, 6, 3.2)
    named = _by_name(curves)
    (xlabel, ylabel, *names), style = drawable([xlabel, ylabel, *named])
    for name, curve in zip(names, named.values()):
        y = as_array(list(curve.values()) if isinstance(curve, Mapping) else curve)
        if y.ndim != 1:
            raise InputError(f"plot_learning_curves: expected a number a step, got shape {y.shape}")
        x = list(curve) if isinstance(curve, Mapping) else np.arange(1, len(y) + 1)
        ax.plot(
            x,
            y,
            marker="." if len(y) <= 30 else "",
            label=name,
            gid=f"curve{len(ax.lines)}" if name else None,
        )
    ax.set_xlabel(xlabel, **style)
    ax.set_ylabel(ylabel, **style)
    _whole_ticks(ax.xaxis)
    ax.grid(alpha=0.3)
    if log:
        ax.set_yscale("log")
    if any(names):
        # Left to find the labels itself, matplotlib would drop any that starts with "_".
        ours = [line for line in ax.lines if str(line.get_gid()).startswith("curve")]
        handles = list(dict.fromkeys([*ours, *ax.get_legend_handles_labels()[0]]))
        legend = ax.legend(handles, ["."] * len(handles))
        for text, handle in zip(legend.get_texts(), handles):
            label = str(handle.get_label())
            text.set(text=label, **plain_text([label]))
    return ax


def plot_gates(
    values: object,
    tokens: Sequence[object],
    *,
    name: str = "gate",
    units: int | Sequence[int] = 16,
    ax: Axes | None = None,
) -> Axes:
    """A gate or state over a text. `values` is (time, units), such as `trace["Gamma_u"][:, 0]`.

    `tokens` are those that the layer read, which `trace["ids"]` gives. Of more than `units` units,
    those that vary most over the text are drawn, in that order. A list names the units to draw.
    """
    mend = 'A model may read SOS or EOS as well: trace it whole, and take trace["ids"]'
    grid = _matrix("plot_gates", values, "(tokens, units)", len(tokens), None, mend=mend)
    count, label = grid.shape[1], "unit"
    if not isinstance(units, int):
        shown = list(units)
    elif units >= count:
        shown = list(range(count))
    else:
        shown, label = most_telling(grid)[: max(units, 0)].tolist(), f"unit, of {count}"
    if not shown or not all(unit in range(count) for unit in shown):
        raise InputError(f"plot_gates: units is a count, or a list from 0 to {count - 1}: {units}")
    grid = grid[:, shown]
    ax = _axes(ax, 2 + 0.45 * len(tokens), 1.6 + min(0.2 * len(shown), 3.2))
    known = grid[np.isfinite(grid)]
    top = abs(known).max(initial=1)
    _heat_map(ax, grid.T, name, -top if (known < 0).any() else 0, top)
    ax.set(xlabel="token", ylabel=label)
    _label_tokens(ax, "y", shown)
    _label_tokens(ax, "x", tokens)
    return ax


def plot_attention(
    weights: object, source: Sequence[object], target: Sequence[object], *, ax: Axes | None = None
) -> Axes:
    """Attention weights (targets, sources), with a row for each token that attends."""
    grid = _matrix("plot_attention", weights, "(targets, sources)", len(target), len(source))
    ax = _axes(ax, 2.6 + 0.35 * len(source), 1.6 + 0.3 * len(target))
    _heat_map(ax, grid, "weight", 0, grid[np.isfinite(grid)].max(initial=1))
    ax.set(xlabel="source", ylabel="target")
    _label_tokens(ax, "y", target)
    _label_tokens(ax, "x", source)
    return ax


def plot_heads(
    weights: object, source: Sequence[object], target: Sequence[object] | None = None
) -> Figure:
    """Every head in a grid, with a row for each layer. Returns the new figure.

    `weights` is (heads, targets, sources), such as `trace["weights"][0]`, or a list of those for
    several layers. Without a `target`, the source attends to itself.
    """
    target, grids = source if target is None else target, as_array(weights)
    if grids.ndim not in (3, 4) or not grids.size or grids.shape[-2:] != (len(target), len(source)):
        raise InputError(
            f"plot_heads: expected (heads, {len(target)}, {len(source)}) for these targets and "
            f"sources, or a list of those, got shape {grids.shape}. Pick one sequence of the batch"
        )
    grids = grids[None] if grids.ndim == 3 else grids
    layers, heads = grids.shape[:2]
    width, height = (min(max(0.2 * len(tokens), 1.3), 3.5) for tokens in (source, target))
    figure = _figure(1.8 + heads * width, 1 + layers * (height + 0.3))
    axes = figure.subplots(layers, heads, squeeze=False)
    top = grids[np.isfinite(grids)].max(initial=1)
    for (layer, head), ax in np.ndenumerate(axes):
        image = ax.imshow(
            grids[layer, head], "Blues", vmin=0, vmax=top, aspect="auto", interpolation="nearest"
        )
        ax.set_title(f"layer {layer}, " * (layers > 1) + f"head {head}", fontsize="small")
        ax.set(xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, pad=0.02, label="weight")
    _label_tokens(axes[0, 0], "y", target, *axes[1:, 0])
    _label_tokens(axes[-1, 0], "x", source, *axes[-1, 1:])
    return figure


def plot_positions(encoding: object, *, ax: Axes | None = None) -> Axes:
    """A positional encoding (positions, width)."""
    grid = _matrix("plot_positions", encoding, "(positions, width)", None, None)
    ax, top = _axes(ax, 6, 3.2), abs(grid[np.isfinite(grid)]).max(initial=1)
    _heat_map(ax, grid, "value", -top, top)
    ax.set(xlabel="dimension", ylabel="position")
    _whole_ticks(ax.xaxis, ax.yaxis)
    return ax


def _by_name(curves: object) -> Mapping:
    return curves if isinstance(curves, Mapping) else {"": curves}


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return _figure(width, height).subplots() if ax is None else ax


def _figure(width: float, height: float) -> Figure:
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        error.add_note("The plots need matplotlib: pip install matplotlib")
        raise
    size = min(width, LARGEST), min(height, LARGEST)
    return pyplot.figure(figsize=size, layout="constrained")


def _matrix(name: str, values: object, meaning: str, *sizes: int | None, mend: str = "") -> Array:
    grid = as_array(values)
    if (
        grid.ndim != 2
        or not grid.size
        or any(n not in (None, m) for n, m in zip(sizes, grid.shape))
    ):
        wanted = ", ".join("any" if n is None else str(n) for n in sizes)
        raise InputError(
            f"{name}: expected {meaning}, here ({wanted}), got shape {grid.shape}. "
            "Pick one sequence of the batch, and leave out its padding" + (mend and f". {mend}")
        )
    return grid


def _heat_map(ax: Axes, grid: Array, name: str, low: float, high: float) -> None:
    colours = "RdBu_r" if low < 0 else "Blues"
    image = ax.imshow(grid, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    (name,), style = drawable([name])
    aspect = ax.bbox.height / ax.figure.dpi / BAR
    ax.figure.colorbar(image, ax=ax, pad=0.02, aspect=aspect).set_label(name, **style)


def _whole_ticks(*axes: Axis) -> None:
    from matplotlib.ticker import MaxNLocator

    for axis in axes:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))


def _label_tokens(ax: Axes, side: str, tokens: Sequence[object], *alike: Axes) -> None:
    """Tokens as tick labels: on end if they need it, and thinned if even that is too tight."""
    labels, style = drawable(map(token_label, tokens))
    axes, dpi = [a.xaxis if side == "x" else a.yaxis for a in (ax, *alike)], ax.figure.dpi
    ax.figure.figure.draw_without_rendering()  # lays the figure out
    # Inches for each token, less a little that the labels may take from the axes.
    room = 0.95 * ax.bbox.size["xy".index(side)] / dpi / len(labels)
    every, angle = math.ceil(LINE / room), 90 if side == "x" else 0
    if side == "x" and room > LINE / 2:
        axes[0].set_ticks(range(len(labels)), labels, **style)
        widths = [label.get_window_extent().width / dpi for label in axes[0].get_ticklabels()]
        if all((a + b) / 2 + SPACE < room for a, b in pairwise(widths)):
            every, angle = 1, 0
    for axis in axes:
        axis.set_ticks(range(0, len(labels), every), labels[::every], rotation=angle, **style)
