"""The checks of notebook 12."""

import numpy as np
from course.checking import expect, require

import npseq
from npseq import nn
from npseq.text import PAD


def exercise_1(hidden):
    ids = np.array([[5, 6, 7, 8], [9, 5, PAD, PAD], [7, PAD, PAD, PAD]])
    future = np.broadcast_to(np.triu(np.ones((4, 4), bool), 1), (3, 4, 4))
    padding = np.broadcast_to((ids == PAD)[:, None], (3, 4, 4))
    mask = hidden(ids.copy())
    if np.shape(mask) == future.shape:
        is_hidden = np.array(mask, bool)
        for fault, english, chinese in [
            (future & ~is_hidden, "sees a later key", "看到了它后面的键"),
            (padding & ~is_hidden, "sees a key that is padding", "看到了填充位置上的键"),
            (is_hidden & ~future & ~padding, "is denied a key it may see", "看不到本该看到的键"),
        ]:
            for n, i, j in np.argwhere(fault)[:1]:
                where = f"ids = {ids[n].tolist()}, i = {i}, j = {j}"
                require(False, f"a query {english}: {where}", f"有查询{chinese}：{where}")
    expect(mask=(mask, future | padding))


def exercise_2(residual_feed_forward_backward):
    layer = nn.TransformerEncoderLayer(8, 2, 32).double()
    w = {name: value.numpy().copy() for name, value in layer.state_dict().items()}
    x, dy = npseq.randn(5, 8).double().requires_grad_(), npseq.randn(5, 8).double()
    (x + layer.linear2(layer.linear1(x).relu())).backward(dy)
    dy = dy.numpy()
    dx = residual_feed_forward_backward(dy.copy(), x.detach().numpy().copy(), w)
    if np.shape(dx) == dy.shape:
        linear = dy + dy @ w["linear2.weight"] @ w["linear1.weight"]
        require(
            not np.allclose(dx, x.grad.numpy() - dy),
            "dx lacks the path through the residual",
            "dx 少了经过残差连接的那条路径",
        )
        require(
            not np.allclose(dx, linear),
            "dx lacks the derivative of the ReLU",
            "dx 少乘了 ReLU 的导数",
        )
    expect(dx=(dx, x.grad))


def exercise_3(tie):
    true = np.log(np.log(0.33) / np.log(0.405)) / np.log(5 / 3)
    expect(tie=(tie, true), tolerance=0.005)
