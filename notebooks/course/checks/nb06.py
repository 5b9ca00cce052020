"""The checks of notebook 6."""

import numpy as np
from course import agreement
from course.checking import expect, require, unpack
from course.checks.hints import refuse

import npseq
from npseq import nn, study
from npseq.text import split_words


def exercise_1(counter_weights):
    counter, given = nn.LSTM(len(agreement.WORDS), 1).double(), counter_weights()
    weights = study.get_weights(counter)
    names = ", ".join(weights)
    require(
        isinstance(given, dict) and set(given) <= set(weights),
        f"return a dict whose keys are among {names}",
        f"应当返回一个字典，键从 {names} 中选取",
    )
    for name, value in given.items():
        shape, wanted = np.shape(value), weights[name].shape
        require(
            shape in ((), wanted),
            f"{name} has shape {shape}, and should have {wanted}",
            f"{name} 的形状是 {shape}，应当是 {wanted}",
        )
    study.set_weights(counter, **dict.fromkeys(weights, 0) | given)
    text = split_words(
        "the cat and the cat and the cat which already ate some fish today "
        "ate cats cats milk cats cats"
    )
    with study.trace(counter) as trace:
        counter(agreement.one_hot(text).double())
    counts = np.cumsum([(word == "cat") - (word == "cats") for word in text])
    for t, count in enumerate(counts):
        c, u, f, g = (trace[key][t].item() for key in ("c", "Gamma_u", "Gamma_f", "c_tilde"))
        read = " ".join(text[: t + 1])
        require(
            abs(c - count) <= 0.05,
            f'after "{read}", c is {c:.3f}, but the count is {count}.\n'
            f"At that word Γf = {f:.3f}, Γu = {u:.3f}, and the candidate is {g:.3f}.",
            f"读完“{read}”后，c 是 {c:.3f}，而计数应当是 {count}。\n"
            f"在这个词处，Γf = {f:.3f}，Γu = {u:.3f}，候选值是 {g:.3f}。",
        )


def exercise_2(simple_gru_backward):
    def gradients(steps):
        layer, n = nn.SimpleGRU(2, 3).double(), 3
        x, e = npseq.randn(steps + 1, 2).double(), npseq.randn(steps, n).double()
        # The first input only serves to start from a memory that is not zero.
        start = layer(x[:1])[1].detach()
        with study.trace(layer) as trace:
            layer(x[1:], start)[0].backward(e)
        c, u, c_tilde = (trace[key][:, 0].copy() for key in ("a", "Gamma_u", "c_tilde"))
        saved = list(zip(x[1:].numpy(), [start.numpy()[0], *c], u, c_tilde))
        dW = np.hstack([layer.weight_hh_l0.grad.numpy(), layer.weight_ih_l0.grad.numpy()])
        answer = simple_gru_backward(study.get_weights(layer), saved, e.numpy())
        dW_u, dW_c = unpack(answer, "dW_u", "dW_c")
        return {"dW_u": (dW_u, dW[:n]), "dW_c": (dW_c, dW[n:])}

    expect(**gradients(1))
    pairs = gradients(6)
    wrong = ", ".join(name for name, pair in pairs.items() if not np.allclose(*pair, 1e-5, 1e-5))
    require(
        not wrong,
        f"{wrong}: right for one step, but wrong for six. "
        "Look at dc_prev, at the loop's direction, and at the sum over time.",
        f"{wrong} 在只有一个时间步时是对的，有六个时间步时就不对了。"
        "请检查 dc_prev、循环的方向，以及对时间的求和。",
    )


def exercise_3(forget_bias):
    for steps in 3, 100:
        b_f = forget_bias(steps)
        require(np.size(b_f) == 1 and b_f is not None, "return one number", "应当返回一个数")
        lstm = nn.LSTM(1, 1).double()
        study.set_weights(lstm, W_u=0, W_f=0, W_c=0, W_o=0, b_f=b_f)
        with study.trace(lstm) as trace:
            _, (_, c) = lstm(npseq.zeros(steps + 1, 1).double())
        c.sum().backward()
        f, left = trace["Gamma_f"][0].item(), trace["dc"][0].item()
        require(
            abs(left - 0.5) < 1e-4,
            f"your b_f gives Γf = {f:.4f}, so {left:.4f} of dc survives {steps} steps, not half",
            f"你的 b_f 使 Γf = {f:.4f}，往回传 {steps} 步后 dc 剩下 {left:.4f}，而不是一半",
        )


def exercise_4(reset_after_backward):
    W_cc = npseq.randn(4, 4).double().requires_grad_()
    b_ca, c_prev, r, dz_c = (npseq.rand(4).double().requires_grad_() for _ in range(4))
    (r * (W_cc @ c_prev + b_ca)).backward(dz_c.detach())
    arrays = [x.detach().numpy().copy() for x in (W_cc, b_ca, c_prev, r, dz_c)]
    dr, dW_cc, dc_prev = unpack(reset_after_backward(*arrays), "dr", "dW_cc", "dc_prev")
    refuse(
        dc_prev,
        r * (W_cc.T @ dz_c),
        "dc_prev is the full GRU's. Here the gate acts last, so going back it comes first",
        "dc_prev 是按完整的 GRU 算的。这里门最后才起作用，反向传播时应当最先经过它",
    )
    expect(dr=(dr, r.grad), dW_cc=(dW_cc, W_cc.grad), dc_prev=(dc_prev, c_prev.grad))
