"""The checks of notebook 8."""

from course.checking import expect

import npseq
from npseq import models
from npseq.nn import functional as F
from npseq.utils.data import DataLoader


def exercise_1(iterations):
    for examples, batch_size, epochs in (10, 2, 7), (20, 6, 3), (3, 2, 5000), (4, 9, 2):
        true = epochs * len(DataLoader(range(examples), batch_size))
        call = f"iterations({examples}, {batch_size}, {epochs})"
        expect(**{call: (iterations(examples, batch_size, epochs), true)})


def exercise_2(parameters):
    for words, units, classes in (19, 5, 19), (26, 8, 2):
        model = models.BiLSTM(words, classes, hidden_size=units)
        true = sum(p.numel() for p in model.parameters())
        call = f"parameters({words}, {units}, {classes})"
        expect(**{call: (parameters(words, units, classes), true)})


def exercise_3(logit_gradient):
    for name, shift in ("do", 0), ("do (o ≈ 1000)", 1000):
        o, y = (npseq.randn(3, 7).double() + shift).requires_grad_(), npseq.tensor([4, 5, 4])
        F.cross_entropy(o, y).backward()
        expect(**{name: (logit_gradient(o.detach().numpy().copy(), y.numpy()), o.grad)})
