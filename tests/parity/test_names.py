"""Every promised name exists, has PyTorch's signature, and appears in a comparison."""

import inspect
import re
from pathlib import Path

import pytest
from support.api import NAMES, resolve
from support.parity import assert_refused, cases, pytorch

import npseq

OTHER_DEFAULTS = {
    "save": {"pickle_module"},
    "autograd.gradcheck": {"eps", "atol", "rtol"},
    "utils.data.random_split": {"generator"},
    "nn.utils.rnn.PackedSequence": {"batch_sizes"},  # PyTorch refuses its own default
}
# PyTorch's function and method name one argument differently; npseq's takes both names.
SHARED_WITH_THE_FUNCTION = {"Tensor.split"}


@pytest.mark.parametrize("name", NAMES)
def test_name_exists(name):
    assert resolve(npseq, name) is not None


def test_functions_are_methods_where_pytorch_has_them():
    theirs = pytorch().Tensor
    functions = [name for name in NAMES if inspect.isroutine(getattr(npseq, name, None))]
    methods = [name for name in functions if hasattr(theirs, name)]
    assert len(methods) > 40
    assert [name for name in methods if not hasattr(npseq.Tensor, name)] == []


def test_every_name_is_compared():
    files = [path for path in Path(__file__).parent.glob("*.py") if path != Path(__file__)]
    words = set(re.findall(r"\w+", " ".join(path.read_text("utf-8") for path in files)))
    assert [name for name in NAMES if name.rpartition(".")[2] not in words] == []


def parameters(thing):
    """The named parameters, or None where the signature is hidden or only forwards."""
    try:
        found = list(inspect.signature(thing).parameters.values())
    except (TypeError, ValueError):
        return None
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    named = [p for p in named if p.name != "self" and not p.name.startswith("_")]
    return named or None


def assert_same_signature(name, ours, theirs):
    ours = inspect.signature(ours).parameters
    if name.startswith("Tensor."):  # a method is its function, whose first argument is the tensor
        ours = dict(list(ours.items())[1:])
    positional = [p.name for p in ours.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    expected = [p.name for p in theirs if p.kind is p.POSITIONAL_OR_KEYWORD]
    if name not in SHARED_WITH_THE_FUNCTION:
        assert [n for n in positional if n != "self" and n[0] != "_"] == expected, name
    for p in theirs:
        assert p.name in ours, f"{name} lacks {p.name}"
        default = ours[p.name].default
        if callable(p.default) and p.default is not p.empty:
            assert default.__name__ == p.default.__name__, f"{name}: default of {p.name}"
        elif p.default is not p.empty and p.name not in OTHER_DEFAULTS.get(name, ()):
            assert default == p.default, f"{name}: default of {p.name}"


@pytest.mark.parametrize("name", NAMES)
def test_signature(name):
    torch = pytorch()
    ours, theirs = resolve(npseq, name), resolve(torch, name)
    pairs = [(name, ours, theirs)]
    if inspect.isclass(theirs) and issubclass(theirs, torch.nn.Module):
        pairs.append((f"{name}.forward", ours.forward, theirs.forward))
    for label, mine, reference in pairs:
        if name != "enable_grad" and (expected := parameters(reference)):
            assert_same_signature(label, mine, expected)
        else:  # written in C, or not a plain function: the other files call these by keyword
            assert callable(mine) == callable(reference) or name == "Tensor.data"


@cases("""
torch.exp(x, out=y.detach())
torch.zeros(2, out=torch.zeros(2))
torch.zeros(2, layout='sparse')
x.contiguous(memory_format='channels_last')
nn.Embedding(4, 2, sparse=True)(ids)
nn.Embedding(4, 2, max_norm=1.0)(ids)
nn.Embedding(4, 2, scale_grad_by_freq=True)(ids)
nn.AvgPool1d(2, ceil_mode=True)
nn.AdaptiveMaxPool1d(2, return_indices=True)
torch.optim.RMSprop([x], maximize=True)
nn.Conv1d(2, 2, 3, padding=1, padding_mode='reflect')
nn.MaxPool1d(2, ceil_mode=True)(cube)
nn.MaxPool1d(2, return_indices=True)(cube)
nn.LSTM(2, 3, proj_size=1)
nn.MultiheadAttention(2, 1, add_bias_kv=True)
nn.MultiheadAttention(2, 1, add_zero_attn=True)
F.scaled_dot_product_attention(cube, cube, cube, enable_gqa=True)
torch.optim.Adam([x], amsgrad=True)
torch.optim.SGD([x], maximize=True)
x.detach().scatter_(1, ids, y, reduce='add')
x.sum().backward(create_graph=True)
torch.autograd.grad(x.sum(), x, create_graph=True)
""")
def test_an_option_that_is_not_offered_is_refused_not_ignored(case):
    option = re.findall(r"(\w+)=", case)[-1]
    assert_refused(case, match=option)
