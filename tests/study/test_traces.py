import numpy as np
import pytest

import npseq
from npseq import models, nn, study
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

KINDS = ["RNN", "GRU", "LSTM", "FullGRU", "SimpleGRU", "PeepholeLSTM"]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def gates_by_formula(kind, w, a, c, x):
    """The notes' equations, on the stacked weights."""
    ax = np.concatenate([a, x])
    z = {name[2:]: w[name] @ ax + w["b" + name[1:]] for name in w if name.startswith("W_")}
    if kind == "PeepholeLSTM":
        for letter, p in zip("ufo", w["weight_ch"].reshape(3, -1)):
            z[letter] += p * c
    gates = {f"Gamma_{letter}": sigmoid(z[letter]) for letter in z if letter not in "ac"}
    if kind == "FullGRU":
        z["c"] = w["W_c"] @ np.concatenate([gates["Gamma_r"] * a, x]) + w["b_c"]
    if kind == "GRU":
        W_ca, W_cx = np.split(w["W_c"], [len(a)], 1)
        z["c"] = gates["Gamma_r"] * (W_ca @ a + w["b_ca"]) + W_cx @ x + w["b_c"]
    return gates | ({"c_tilde": np.tanh(z["c"])} if "c" in z else {})


def loop_over_cells(kind, rnn, xs):
    """One sequence through every layer and direction, a step at a time."""
    seen = {}
    for layer in range(rnn.num_layers):
        outputs = []
        for direction in (0, 1):
            w = study.get_weights(rnn, layer=layer, direction=direction)
            cell = getattr(nn, kind + "Cell")(len(xs[0]), rnn.hidden_size).double()
            study.set_weights(cell, **w)
            a = c = npseq.zeros(rnn.hidden_size).double()
            for t in range(len(xs))[:: -1 if direction else 1]:
                step = gates_by_formula(kind, w, *(v.detach().numpy() for v in (a, c, xs[t])))
                if "LSTM" in kind:
                    a, c = cell(xs[t], (a, c))
                    c.retain_grad()
                    step["c"] = c
                else:
                    a = cell(xs[t], a)
                a.retain_grad()
                seen[layer, direction, t] = step | {"a": a}
            outputs.append([seen[layer, direction, t]["a"] for t in range(len(xs))])
        xs = [npseq.cat(pair) for pair in zip(*outputs)]
    return npseq.stack(xs), seen


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lengths", [None, [2, 5, 1, 4]])
@pytest.mark.parametrize("hidden", [3, 40])
def test_a_trace_equals_a_loop_over_the_cell(kind, lengths, hidden):
    npseq.manual_seed(0)
    rnn = getattr(nn, kind)(2, hidden, 2, batch_first=True, bidirectional=True).double()
    x, dy = npseq.randn(4, 5, 2).double(), npseq.randn(4, 5, 2 * hidden).double()
    with study.trace(rnn) as trace:
        if lengths:
            y = pad_packed_sequence(rnn(pack_padded_sequence(x, lengths, True, False))[0], True)[0]
        else:
            y = rnn(x)[0]
    (y * dy).sum().backward()

    for b, n in enumerate(lengths or [5] * 4):
        y, seen = loop_over_cells(kind, rnn, list(x[b, :n]))
        (y * dy[b, :n]).sum().backward()
        for (layer, direction, t), step in seen.items():
            for state in set(step) & {"a", "c"}:
                grad = step[state].grad
                step["d" + state] = np.zeros(hidden) if grad is None else grad.numpy()
                step[state] = step[state].detach().numpy()
            assert set(step) == set(trace.names)
            for name, expected in step.items():
                traced = trace[name, layer, direction]
                np.testing.assert_allclose(traced[t, b], expected, atol=1e-12, err_msg=name)
                assert np.isnan(traced[n:, b]).all()


def test_a_cell_in_a_loop_gives_the_trace_of_the_layer():
    npseq.manual_seed(0)
    rnn, cell, x = nn.LSTM(2, 3), nn.LSTMCell(2, 3), npseq.randn(6, 4, 2)
    study.set_weights(cell, **study.get_weights(rnn))
    with study.trace(rnn) as whole, study.trace(cell) as stepped:
        rnn(x)[0][3].sum().backward()
        states = [None]
        for x_t in x:
            states.append(cell(x_t, states[-1]))
        states[4][0].sum().backward()
    assert len(stepped.calls) == 6
    for name in whole.names:
        np.testing.assert_allclose(stepped[name], whole[name], atol=1e-6)


def test_tracing_changes_nothing_and_stops_with_the_block():
    rnn, x = nn.GRU(2, 3), npseq.randn(5, 2)
    with pytest.raises(ZeroDivisionError), study.trace(rnn) as trace, npseq.no_grad():
        y = rnn(x)[0]
        raise ZeroDivisionError
    assert npseq.equal(rnn(x)[0], y)
    assert rnn._watch is None
    assert trace["a"].shape == (5, 1, 3)


def test_misuse_is_named():
    rnn = nn.RNN(2, 3)
    with pytest.raises(ValueError, match="expected a module"), study.trace(nn.RNN):
        pass
    with study.trace(rnn) as trace:
        with pytest.raises(ValueError, match="already"), study.trace(rnn):
            pass
        with pytest.raises(ValueError, match="nothing was recorded"):
            trace["a"]
        rnn(npseq.randn(5, 1, 2))
        rnn(npseq.randn(5, 2, 2))
    for key, message in [
        ("da", "backward"),
        ("c", "are a, da"),
        (("a", 0, 1), "directions"),
        ("a", "batch size"),
    ]:
        with pytest.raises(ValueError, match=message):
            trace[key]
    assert trace.calls[1]["a"].shape == (5, 2, 3)


def test_a_model_gives_its_layers_and_the_ids_that_they_read():
    model = models.RecurrentLanguageModel(9, 3, 4, layers=2)
    with study.trace(model) as whole:
        model.loss(npseq.tensor([[5, 6, 3]])).backward()
    with study.trace(model.rnn) as part:
        model.loss(npseq.tensor([[5, 6, 3]])).backward()
    assert whole["ids"].tolist() == [[2, 5, 6]]  # not the target: SOS comes first
    np.testing.assert_array_equal(whole["dc", 1], part["dc", 1])
    np.testing.assert_array_equal(whole.parts["rnn"]["Gamma_f"], whole.calls[0]["Gamma_f"])
    assert not model.embedding._forward_hooks
