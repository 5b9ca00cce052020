"""Recurrent layers, packed sequences and the Transformer, on PyTorch's weights in float64."""

import pytest
from support.parity import assert_both_refuse, assert_parity, cases

KINDS = {"RNN": {}, "RNN relu": {"nonlinearity": "relu"}, "GRU": {}, "LSTM": {}}


def initial_state(side, kind, *shape):
    return [side.randn(*shape), side.randn(*shape)] if kind == "LSTM" else side.randn(*shape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["padded", "unbatched", "packed", "sorted", "one step"])
@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": False, "batch_first": True},
        {"bidirectional": True},
        {"num_layers": 3, "bidirectional": True, "batch_first": True},
    ],
    ids=str,
)
def test_recurrent_layers(kind, form, with_state, options):
    def case(side):
        nn, batch_first = side.torch.nn, options.get("batch_first", False)
        layer = side.layer(getattr(nn, kind.split()[0])(3, 2, **KINDS[kind], **options))
        steps, batch = (1, 1) if form == "one step" else (5, 4)
        x = side.randn(batch, steps, 3) if batch_first else side.randn(steps, batch, 3)
        if form == "unbatched":
            x = x[0]
        elif form in ("packed", "sorted"):
            lengths = [2, 5, 1, 2] if form == "packed" else [4, 4, 2, 1]
            x = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first, form == "sorted")
        rows = layer.num_layers * (1 + layer.bidirectional)
        shape = (rows, 2) if form == "unbatched" else (rows, batch, 2)
        return layer(x, initial_state(side, kind, *shape) if with_state else None)

    assert_parity(case)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batch", [(4,), ()])
@pytest.mark.parametrize("bias", [True, False])
def test_cells(kind, batch, bias):
    def case(side):
        cell = side.layer(
            getattr(side.torch.nn, kind.split()[0] + "Cell")(3, 2, bias, **KINDS[kind])
        )
        x = side.randn(*batch, 3)
        return cell(x, cell(x)), cell(x, initial_state(side, kind, *batch, 2))

    assert_parity(case)


@cases("""
layer(nn.RNNCell(4, 2))(x), layer(nn.GRUCell(4, 2))(input=x, hx=None),
    layer(nn.LSTMCell(4, 2))(x)[1]
layer(nn.LSTM(4, 2))(cube)[1][1], layer(nn.GRU(4, 2))(cube)[1][-1], layer(nn.RNN(4, 2))(cube)[0][-1]
layer(nn.LSTM(4, 2, 2, dropout=0.9)).eval()(cube)
layer(nn.LSTM(4, 2, 2, dropout=1.0))(cube)
layer(nn.RNN(4, 2, 2, 'relu', False, True))(cube),
    layer(nn.GRU(4, 2, 2, False, True, 0, True))(cube)
out, (h, c) = layer(nn.LSTM(4, 2, bidirectional=True))(cube); out.view(-1), h.view(-1), c.view(-1)
out, h = layer(nn.GRU(4, 2))(cube); out.view(6, 2), h.view(1, -1), h.squeeze(0)
layer(nn.LSTM(4, 2, batch_first=True))(cube)[0].transpose(0, 1).view(-1)
m = layer(nn.GRU(4, 2)); out, h = m(cube); m(cube, h), m(cube, hx=h.detach())
m = layer(nn.GRU(4, 2)); m.weight_hh_l0.requires_grad = False; m.flatten_parameters();
    m(cube.detach())
m = layer(nn.LSTM(4, 2)); m.bias_ih_l0.data[2:4] = 1;
    m.weight_hh_l0 = nn.Parameter(w.data[:, :2].repeat(2, 1));
    m(cube)
m = nn.LSTM(4, 2, 2); m.input_size, m.hidden_size, m.num_layers, m.batch_first, m.bias, m.dropout
nn.GRU(4, 2)(f)[0].dtype, nn.LSTM(4, 2, dtype=torch.float64)(x)[0].dtype
layer(nn.GRU(4, 2))(cube[:, :0])
rnn.pad_sequence([x, y[:1], sq]), rnn.pad_sequence([v, v[:2]], True, -1),
    rnn.pad_sequence((labels, ids[0, :1]))
rnn.pad_sequence([v[:1], v], batch_first=True, padding_side='left'), rnn.pad_sequence([v[:0], v])
rnn.pad_sequence([labels, torch.tensor([])])
rnn.pack_padded_sequence(cube, torch.tensor([2, 2, 1])),
    rnn.pack_padded_sequence(ids, np.array([3, 1, 1]))
p = rnn.pack_padded_sequence(cube, [1, 3], True, False); p.data, p.batch_sizes, p.sorted_indices,
    p.unsorted_indices
p = rnn.pack_padded_sequence(cube, [1, 2], True, False); rnn.pad_packed_sequence(p),
    rnn.pad_packed_sequence(p, batch_first=True, padding_value=-1, total_length=5)
p = rnn.pack_padded_sequence(cube, [2, 1, 1]); q = rnn.PackedSequence(p.data * 2, p.batch_sizes);
    rnn.pad_packed_sequence(q), isinstance(q, rnn.PackedSequence), q.to('cpu')
""")
def test_recurrent_idioms(case):
    assert_parity(case)


@cases("""
layer(nn.MultiheadAttention(4, 2))(cube, cube, cube)
layer(nn.MultiheadAttention(4, 2, batch_first=True, kdim=5, vdim=5))(cube, batch, batch, mask[:2])
layer(nn.TransformerEncoderLayer(4, 2, 6, 0.0, 'gelu', norm_first=True))(cube)
layer(nn.TransformerDecoderLayer(4, 2, 6, 0.0))(cube, randn(5, 3, 4))
layer(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 6, 0.0), 2, nn.LayerNorm(4)))(cube)
layer(nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 4, 6, 0.0), 2))(cube, cube * 2)
future = nn.Transformer.generate_square_subsequent_mask(3, dtype=torch.float64);
    future, layer(nn.Transformer(4, 2, 2, 2, 6, 0.0, batch_first=True))(randn(2, 4, 4), cube,
    tgt_mask=future)
""")
def test_transformer(case):
    assert_parity(case)


@cases("""
nn.LSTM(3, 2).double()(cube)
nn.LSTM(4, 2)(cube)
nn.GRU(4, 2)(i)
nn.GRU(4, 2).double()(v)
nn.GRU(4, 2).double()(cube[:0])
nn.GRU(4, 2).double()(cube, randn(1, 1, 2))
nn.GRU(4, 2).double()(cube, randn(3, 2))
nn.GRU(4, 2).double()(cube, torch.zeros(1, 3, 2))
nn.GRU(4, 2, batch_first=True).double()(cube, randn(2, 1, 2))
nn.LSTM(4, 2).double()(cube, randn(1, 3, 2))
nn.LSTM(4, 2).double()(cube, (randn(1, 3, 2), randn(1, 1, 2)))
nn.GRUCell(4, 2).double()(cube)
nn.GRUCell(4, 2).double()(x, randn(1, 2))
nn.RNN(4, 2, nonlinearity='gelu')
nn.RNN(4, 0)
nn.RNN(4, 2, 0)
nn.RNN(4, 2, 2, dropout=1.5)
rnn.pack_padded_sequence(cube, [1, 2, 2])
rnn.pack_padded_sequence(cube, [2, 1, 0])
rnn.pad_packed_sequence(rnn.pack_padded_sequence(cube, [2, 1, 1]), total_length=1)
rnn.pad_sequence([])
rnn.pad_sequence([x, w])
""")
def test_refusals(case):
    assert_both_refuse(case)
