"""The paths that only large inputs take, which the registry's small cases never reach."""

import numpy as np
import pytest

import npseq
from npseq import nn, testing
from npseq.nn import functional as F
from npseq.testing.draw import Values

IDS = npseq.arange(600).view(20, 30) * 7 % 50
REAL = npseq.arange(400).view(-1, 1) % 3 == 0

CASES = {
    "relu": (F.relu, (60, 50)),
    "gelu": (F.gelu, (60, 50)),
    "clamp": (lambda x, low: x.clamp(min=low), (60, 50), (50,)),
    "maximum": (npseq.maximum, (60, 1), (50, 1, 50)),
    "where": (lambda a, b: npseq.where(IDS > 20, a, b), (5, 20, 30), (30,)),
    "pow": (lambda x: x**3, (60, 50)),
    "softmax": (lambda x: (x.softmax(-1), x.log_softmax(-1), x.logsumexp(0)), (60, 50)),
    "long sums": (lambda x: (x.mean(0), x.std(0), x.norm(dim=0)), (5000, 2)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (50,), w, b), (60, 50), (50,), (50,)),
    "rms_norm": (lambda x, w: F.rms_norm(x, (50,), w), (60, 50), (50,)),
    "batch_norm": (
        lambda x, *affine: F.batch_norm(x, None, None, *affine, True),
        (60, 50),
        (50,),
        (50,),
    ),
    "leaky_relu": (F.leaky_relu, (60, 50)),
    "scatter_add": (lambda x, src: x.scatter_add(1, IDS, src), (20, 50), (20, 30)),
    "layer_norm without eps": (lambda x: F.layer_norm(x, (50,), eps=0), (60, 50)),
    "high norm": (lambda x: x.norm(20, dim=1), (60, 50)),
    "embedding": (lambda table: F.embedding(IDS, table), (50, 8)),
    "gather": (lambda x: x.gather(1, IDS), (20, 50)),
    "negative indices": (lambda x: x[IDS - 25, -1 - IDS % 3], (50, 3)),
    "cross_entropy": (lambda x: F.cross_entropy(x, IDS.view(-1), ignore_index=0), (600, 50)),
    "binary_cross_entropy": (lambda x: F.binary_cross_entropy_with_logits(x, x * 0), (60, 50)),
    "einsum": (lambda *xs: npseq.einsum("bij,jk,bk->bi", *xs), (8, 20, 30), (30, 9), (8, 9)),
    "matmul": (npseq.matmul, (300, 220), (220, 3)),
    "padded linear": (lambda *xs: F.linear(*xs) * REAL, (400, 160), (170, 160), (170,)),
    "pooled convolution": (lambda *xs: F.conv1d(*xs).max(2)[0], (9, 2, 130), (64, 2, 3), (64,)),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), (4, 3, 16, 16)),
    "many keys": (F.attention, (2, 3, 4), (2, 140, 4), (2, 140, 3)),
    "many queries": (F.attention, (2, 140, 4), (2, 9, 4), (2, 9, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_operations(name):
    function, *shapes = CASES[name]
    values = Values(0)
    xs = [npseq.from_numpy(values.array(shape, -1, 1)).requires_grad_() for shape in shapes]
    testing.check_gradients(function, *xs)


@pytest.mark.parametrize("kind", npseq.models.CELLS.values())
@pytest.mark.parametrize("batch, bidirectional", [(1, True), (3, False), (6, False), (6, True)])
def test_wide_recurrent_layers(kind, batch, bidirectional):
    npseq.manual_seed(0)
    x = npseq.from_numpy(Values(0).array((18, batch, 4), -1, 1)).requires_grad_()
    layer = kind(4, 130, bidirectional=bidirectional)
    assert isinstance(layer, nn.RNNBase) and np.isfinite(testing.check_gradients(layer, x))
