"""Forced blocks are real: `pytest --blocks` would prove nothing if calls stayed whole."""

import pytest
from support.blocks import forced_blocks, most_parts

import npseq
from npseq import nn, optim
from npseq.nn import functional as F

CALLS = {
    "pointwise": lambda x: x.tanh(),
    "broadcast": lambda x: x * x[0],
    "sum": lambda x: x.sum(-1),
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, (4,)),
    "cross_entropy": lambda x: F.cross_entropy(x[0], npseq.arange(6) % 4),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x),
    "convolution": lambda x: F.conv1d(x, npseq.ones(2, 6, 3)),
    "product": lambda x: x[0] @ x[1].T,
    "stack of products": lambda x: x @ x.transpose(1, 2),
    "scan": lambda x: nn.LSTM(4, 2)(x)[0],
}


@pytest.mark.parametrize("name", CALLS)
def test_a_small_call_is_split_forward_and_backward(name):
    x = npseq.ones(6, 6, 4, requires_grad=True)
    with forced_blocks():
        y = CALLS[name](x)
        assert most_parts(lambda: CALLS[name](x)) >= 3
        assert most_parts(lambda: y.backward(npseq.ones_like(y))) >= 3


def test_a_small_step_and_its_clipping_are_split():
    p = nn.Parameter(npseq.ones(6, 4))
    p.grad = npseq.ones(6, 4)
    with forced_blocks():
        assert most_parts(lambda: nn.utils.clip_grad_norm_(p, 1)) >= 3
        assert most_parts(optim.Adam([p]).step) >= 3
        assert most_parts(optim.SGD([p]).step) >= 3


@pytest.mark.parametrize("rows", [2, 3, 7])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.permute(2, 0, 1).tanh(),
        lambda x: x[:, :1].permute(2, 0, 1) + 1,
        lambda x: nn.GRU(4, 2, batch_first=True)(x)[0],
        lambda x: F.attention(*[x.transpose(0, 1)] * 3)[0],
    ],
)
def test_blocks_leave_the_layout_of_a_result_as_it_is(call, rows):
    def layout():
        y = call(npseq.ones(rows, 3, 4)).detach().numpy()
        return [step for step, n in zip(y.strides, y.shape) if n > 1]

    whole = layout()
    with forced_blocks():
        assert layout() == whole
