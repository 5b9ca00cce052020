"""Looking inside a network: traces, weights, summaries, derivations, graphs and plots."""

from npseq.study.comparisons import compare
from npseq.study.derivations import explain
from npseq.study.diagrams import graph
from npseq.study.inspection import inspect
from npseq.study.plots import (
    plot_attention,
    plot_gates,
    plot_gradients,
    plot_heads,
    plot_learning_curves,
    plot_positions,
)
from npseq.study.summaries import summary
from npseq.study.traces import trace
from npseq.study.weights import get_weights, set_weights

__all__ = [
    "compare", "explain", "get_weights", "graph", "inspect", "plot_attention", "plot_gates",
    "plot_gradients", "plot_heads", "plot_learning_curves", "plot_positions", "set_weights",
    "summary", "trace",
]  # fmt: skip
