"""The checks of notebook 9."""

from itertools import pairwise, product

import numpy as np
from course.checking import expect, require, unpack

import npseq
from npseq import nn


def exercise_1(window_count):
    for sizes in (7, 3, 1, 0), (9, 3, 1, 1), (9, 2, 2, 0), (10, 4, 3, 2):
        length, *shape = sizes
        true = nn.Conv1d(1, 1, *shape)(npseq.zeros(1, 1, length)).shape[2]
        expect(**{f"window_count{sizes}": (window_count(*sizes), true)})


def exercise_2(mean_pool_backward):
    Z, dm = npseq.randn(5, 3).double().requires_grad_(), npseq.randn(3).double()
    Z.relu().mean(0).backward(dm)
    dZ = mean_pool_backward(Z.detach().numpy().copy(), dm.numpy().copy())
    require(
        np.shape(dZ) != Z.shape or not np.array(dZ)[Z.detach().numpy() < 0].any(),
        "dZ is not 0 where the ReLU is off",
        "ReLU 输出为 0 的位置上，dZ 却不是 0",
    )
    expect(dZ=(dZ, Z.grad))


def exercise_3(not_good_filter):
    W, b = (np.array(value, float) for value in unpack(not_good_filter(), "W", "b"))
    require(
        (W.shape, b.shape) == ((1, 6), (1,)),
        f"W and b have shapes {W.shape} and {b.shape}, and should have (1, 6) and (1,)",
        f"W 和 b 的形状是 {W.shape} 和 {b.shape}，应为 (1, 6) 和 (1,)",
    )
    # A longer sentence's m is the largest of its windows', so these nine settle every sentence.
    words = ["not", "good", "film"]
    for ids in product(range(3), repeat=2):
        m = np.maximum(W @ np.eye(3)[list(ids)].ravel() + b, 0).item()
        text = " ".join(words[i] for i in ids)
        wanted = int(text == "not good")
        require(
            np.isclose(m, wanted),
            f'm is {m:g} for "{text}", and should be {wanted}',
            f"“{text}” 的 m 是 {m:g}，应为 {wanted}",
        )


def exercise_4(twins):
    texts = unpack(twins(), "first", "second")
    require(
        all(isinstance(text, str) for text in texts),
        "each text must be a string",
        "每段文本都应当是一个字符串",
    )
    first, second = (text.split() for text in texts)
    require(first != second, "the texts are the same", "两段文本完全相同")
    require(
        len(first) == len(second),
        f"one text has {len(first)} words, and the other {len(second)}",
        f"一段文本有 {len(first)} 个词，另一段却有 {len(second)} 个",
    )
    require(
        {*first, *second} <= {"it", "is", "very"},
        'use only "it", "is" and "very"',
        "只能使用 “it”、“is” 和 “very”",
    )
    require(len(first) > 1, "a filter tells two single words apart", "卷积核能区分两个不同的单词")
    window = " ".join(min(set(pairwise(first)) ^ set(pairwise(second)), default=()))
    require(
        not window,
        f'only one text has the window "{window}", so a filter for it tells them apart',
        f"只有一段文本含有窗口 “{window}”，寻找这个窗口的卷积核就能区分它们",
    )
