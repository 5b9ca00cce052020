"""Gradient clipping, and batches of sequences of different lengths."""

from npseq.nn.utils import rnn
from npseq.nn.utils.clipping import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]
