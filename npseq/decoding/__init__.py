"""Turning a model's next-token scores into sequences: greedy, sampling and beam search."""

from npseq.decoding.beam import beam_search
from npseq.decoding.interface import Generator, Hypothesis, Step, evaluating, select
from npseq.decoding.sampling import greedy, next_token_probabilities, sample

__all__ = [
    "Generator", "Hypothesis", "Step", "beam_search", "evaluating", "greedy",
    "next_token_probabilities", "sample", "select",
]  # fmt: skip
