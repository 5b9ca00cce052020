"""nn.functional, and the layers that are thin views of it."""

import pytest
from support.parity import assert_both_refuse, assert_parity, cases


@cases("""
F.linear(x, w.T), F.linear(cube, sq, v), F.linear(v, x, bias=col[:, 0]), F.linear(x[:0], sq, v)
F.linear(x, v), F.linear(cube.transpose(0, 1), sq, v).view(-1), F.linear(x, sq, s)
layer(nn.Linear(4, 2))(cube), layer(nn.Linear(4, 1, bias=False))(v), layer(nn.Linear(3, 2))(x.T)
F.embedding(ids, w), F.embedding(labels[0], w), F.embedding(ids.int(), w, padding_idx=-1)
layer(nn.Embedding(4, 2, padding_idx=0))(ids), layer(nn.Embedding(4, 2))(ids[:0])
layer(nn.Embedding(4, 2))(ids.T).view(-1), nn.Embedding(4, 2, padding_idx=-1).weight[3].detach()
e = nn.Embedding.from_pretrained(w.detach()); e(ids), e.weight, e.num_embeddings, e.embedding_dim
layer(nn.Embedding.from_pretrained(w.detach().clone(), freeze=False, padding_idx=2))(ids)
F.one_hot(ids), F.one_hot(labels, 6), F.one_hot(labels[0], num_classes=3), F.one_hot(ids[:0], 2)
F.dropout(x, 0), F.dropout(x, 1), F.dropout(x, 0.5, training=False), nn.Dropout(0.9).eval()(x)
sorted(set(F.dropout(torch.ones(500), 0.75).tolist())), F.dropout(f, 0.5).dtype
a = x + 0; b = F.dropout(a, 1.0, inplace=True); a, b is a
a = x + 0; b = nn.ReLU(inplace=True)(a); a, b is a, F.relu(x @ w, inplace=True)
nn.ReLU(True)(layer(nn.Linear(4, 2))(cube)), nn.ReLU(True)(layer(nn.Conv1d(3, 2, 2))(cube))
F.layer_norm(cube, (4,)), F.layer_norm(cube, [3, 4], x, y, 1e-2), F.layer_norm(x, (4,), bias=v)
layer(nn.LayerNorm(4))(cube), layer(nn.LayerNorm((3, 4), eps=0.1, bias=False))(cube)
layer(nn.LayerNorm(3, elementwise_affine=False))(x.T), layer(nn.LayerNorm(4))(ties),
    F.layer_norm(v, v.shape)
F.relu(ties), F.tanh(x), F.sigmoid(x), nn.ReLU()(s), nn.Tanh()(x), nn.Sigmoid()(x),
    nn.Identity(3, a=1)(x)
F.gelu(x * 3), F.gelu(x * 3, approximate='tanh'), nn.GELU()(s), nn.GELU('tanh')(empty)
F.gelu(f), F.gelu(f, approximate='tanh')
[g(a) for g in (F.softmax, F.log_softmax) for a in (s, v, x, cube, cube[None])]
F.softmax(cube, 1), F.log_softmax(f, dim=-1, dtype=torch.float64), nn.Softmax(0)(x), nn.Softmax()(x)
nn.LogSoftmax(dim=2)(cube), nn.LogSoftmax()(cube), nn.Flatten()(cube), nn.Flatten(0, 1)(cube)
F.pad(x, (1, 2)), F.pad(cube, [0, 1, 2, 0], value=-1), F.pad(i, (1, 0), 'constant', 9),
    F.pad(mask, (0, 1))
F.pad(x, (-1, 2)), F.pad(x, (1, -2, -1, 0)), F.pad(x, (0, 0)), F.pad(empty, (0, 0, 1, 1))
[F.pad(cube, (2, 1), mode=mode) for mode in ('reflect', 'replicate', 'circular')]
[F.pad(cube[None], (1, 0, 2, 1), mode) for mode in ('reflect', 'replicate', 'circular')]
[F.pad(cube, (-1, 2), mode) for mode in ('reflect', 'replicate', 'circular')]
""")
@pytest.mark.filterwarnings("ignore:softmax without", "ignore:Implicit dimension")
def test_simple_layers(case):
    assert_parity(case)


@pytest.mark.parametrize(
    "options",
    [
        "3",
        "1, bias=False",
        "3, stride=2, padding=1",
        "2, dilation=3, padding=2",
        "4, padding='same'",
        "3, padding='same', dilation=2",
        "2, 3, 'valid'",
    ],
)
def test_convolutions(options):
    assert_parity(f"m = layer(nn.Conv1d(2, 3, {options})); m(randn(2, 2, 8)), m(randn(7, 2).T)")
    assert_parity(f"m = layer(nn.Conv2d(2, 3, {options})); m(randn(2, 2, 6, 7)), m(randn(2, 5, 5))")


@cases("""
F.conv1d(cube, randn(5, 3, 2), randn(5), (2,), [1], 2), F.conv1d(cube[:0], randn(1, 3, 4))
F.conv2d(randn(2, 1, 6, 7), randn(3, 1, 2, 3), stride=(2, 1), padding=(0, 2), dilation=(1, 2))
m = layer(nn.Conv2d(1, 2, (2, 4))); m(cube[:, None]).view(2, -1), m.kernel_size, m.stride, m.padding
layer(nn.Conv1d(4, 2, 2))(cube.transpose(1, 2)).view(-1)
F.max_pool1d(batch, 2), F.max_pool1d(batch, 3, 1, 1), F.max_pool1d(batch, 2, dilation=2),
    F.max_pool1d(x, 4)
F.max_pool1d(batch, kernel_size=batch.shape[2]).view(2, -1), F.max_pool1d(ties, 2, stride=1)
F.max_pool2d(batch, 2), F.max_pool2d(batch[None], (3, 2), (1, 2), (1, 0)),
    F.max_pool2d(ties[None], 2, 1)
nn.MaxPool1d(2, 1)(cube), nn.MaxPool2d((2, 1))(cube[None]), nn.MaxPool2d(2, 1, 1, 2)(-batch.abs())
F.max_pool1d(torch.tensor([[1, nan, 2, 3]]), 2), F.max_pool1d(batch, (2,), (3,))
""")
def test_convolution_and_pooling_functions(case):
    assert_parity(case)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "is_causal=True",
        "scale=0.3",
        "attn_mask=randn(3, 5)",
        "attn_mask=randn(2, 1, 1, 5)",
        "attn_mask=torch.ones(3, 5).tril(1).bool()",
        "attn_mask=torch.ones(3, 5).tril(-1).bool()",
        "dropout_p=1.0",
    ],
)
def test_scaled_dot_product_attention(options):
    operands = "randn(2, 3, 2, 4).transpose(1, 2), randn(2, 2, 5, 4), randn(2, 2, 5, 6)"
    assert_parity(f"F.scaled_dot_product_attention({operands}, {options})")


def test_attention_without_a_batch_and_with_shared_keys():
    assert_parity("F.scaled_dot_product_attention(x, sq, w)")
    assert_parity("F.scaled_dot_product_attention(query=cube, key=sq[None], value=w[None])")


CLASS_OPTIONS = ["", "ignore_index=0", "weight=pos[0].detach()", "pos[0].detach(), ignore_index=2"]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("options", CLASS_OPTIONS)
@pytest.mark.parametrize("operands", ["x, labels", "randn(3, 4, 3), ids", "v, labels[2]"])
def test_class_losses(operands, options, reduction):
    options = f"{options}, reduction='{reduction}'".lstrip(", ")
    assert_parity(f"F.nll_loss({operands}, {options}), nn.NLLLoss({options})({operands})")
    assert_parity(f"F.cross_entropy({operands}, {options})")
    assert_parity(f"nn.CrossEntropyLoss({options}, label_smoothing=0.2)({operands})")


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@cases("""
F.cross_entropy(x, prob, %s)
F.cross_entropy(f, prob, %s)
F.binary_cross_entropy_with_logits(f, prob, %s)
F.cross_entropy(cube, randn(2, 3, 4).softmax(1), pos[:, 0].detach(), label_smoothing=0.1, %s)
F.cross_entropy(randn(2, 4, 3, 3), torch.stack([ids, ids.T]), %s)
F.cross_entropy(randn(3, 3, 4).transpose(1, 2), ids.masked_fill(ids == 1, -100), %s)
F.cross_entropy(f, labels.byte(), %s)
F.mse_loss(x, y, %s)
F.mse_loss(x, y, weight=pos.detach(), %s)
nn.MSELoss(%s)(s, s * 2)
F.binary_cross_entropy(prob, y.abs(), %s)
nn.BCELoss(pos[0].detach(), %s)(prob, mask.double())
nn.BCELoss(%s)(torch.tensor([0.0, 1, 0, 1]), torch.tensor([0.0, 1, 1, 0]))
F.binary_cross_entropy_with_logits(x * 100, prob, %s)
F.binary_cross_entropy_with_logits(ties, prob, pos.detach(), pos_weight=pos[1].detach(), %s)
nn.BCEWithLogitsLoss(pos_weight=pos[0].detach(), %s)(x, mask.double())
""")
def test_other_losses(case, reduction):
    assert_parity(case % f"reduction='{reduction}'")


def test_early_pytorchs_reduction_flags():
    assert_parity("nn.MSELoss(size_average=False)(x, y), F.cross_entropy(x, labels, reduce=False)")


def test_class_weights_are_a_buffer():
    assert_parity("nn.CrossEntropyLoss(torch.ones(4)).double().state_dict()")


@cases("""
F.linear(x, w)
F.linear(f, sq)
F.linear(i, sq)
nn.Linear(4, 2)(x)
nn.Linear(4, 2)(np.ones(4))
nn.Linear(-1, 2)
F.embedding(ids + 1, w)
F.embedding(-ids, w)
F.embedding(x, w)
F.embedding(mask, w)
nn.Embedding(4, 2, padding_idx=4)
F.one_hot(ids, 3)
F.one_hot(-ids)
F.one_hot(x)
F.dropout(x, 1.5)
nn.Dropout(-0.1)
F.layer_norm(x, (3,))
F.layer_norm(x, (4,), s)
F.gelu(x, approximate='fast')
F.pad(x, (1,))
F.pad(v, (1, 1, 1, 1))
F.pad(x, (-5, 0))
F.pad(cube, (4, 0), 'reflect')
F.pad(cube, (1, 0), 'mirror')
F.conv1d(cube, randn(2, 4, 2))
F.conv1d(cube, randn(2, 3, 5))
F.conv1d(cube, randn(2, 3, 2), v)
F.conv1d(cube, randn(2, 3, 2), stride=0)
F.conv1d(cube, randn(2, 3, 2), padding=-1)
F.conv1d(cube.float(), randn(2, 3, 2))
F.conv1d(cube, randn(2, 3, 2), padding='same', stride=2)
F.conv2d(x, randn(2, 3, 2, 2))
F.max_pool1d(cube, 5)
F.max_pool1d(cube, 2, padding=2)
F.max_pool2d(x, 2)
F.scaled_dot_product_attention(x, w, w)
F.scaled_dot_product_attention(x, sq, w, attn_mask=i)
F.scaled_dot_product_attention(x, sq, w, attn_mask=mask.T)
F.cross_entropy(x, labels + 1)
F.cross_entropy(x, labels - 1)
F.cross_entropy(x, labels[:2])
F.cross_entropy(x, labels[:, None])
F.cross_entropy(x, labels.double())
F.cross_entropy(x, labels, weight=labels.double())
F.cross_entropy(x, labels, reduction='average')
F.cross_entropy(x, labels, label_smoothing=2)
F.cross_entropy(i, labels)
F.nll_loss(x, prob)
F.nll_loss(x, labels - 1)
F.binary_cross_entropy(x, prob)
F.binary_cross_entropy(prob, pos)
F.binary_cross_entropy(prob, prob[0])
F.binary_cross_entropy_with_logits(col, prob[:, 0])
F.mse_loss(x, w)
""")
def test_refusals(case):
    assert_both_refuse(case)
