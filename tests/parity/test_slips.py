"""A common slip gets an error that names the function and the mend."""

import pytest
from support.parity import assert_refused

SLIPS = {
    "torch.tensor([x, y])": "Use npseq.stack",
    "nn.CrossEntropyLoss(x, labels)": "CrossEntropyLoss: .* built first",
    "nn.MSELoss(one, one)": "MSELoss: .* built first",
    "F.cross_entropy(x, labels[:, None])": "squeeze",
    "F.cross_entropy(x, F.one_hot(labels))": "argmax",
    "x.masked_fill(mask.t(), 0)": r"masked_fill: a mask of shape \(4, 3\)",
    "rnn.pad_sequence([])": "pad_sequence",
    "rnn.pad_sequence([[1, 2], [1]])": "pad_sequence: expected a Tensor",
    "rnn.pad_sequence([x, w])": "pad_sequence: .* differ only in length",
    "torch.optim.Adam([{'param': [x]}])": "Adam: .* 'params'",
    "torch.optim.Adam([nn.Linear(1, 1).parameters()])": "several models",
    "m = nn.Module(); m.a = [nn.ReLU()] * 9 + [nn.Linear(1, 1)]; m.parameters()": "ModuleList",
}


@pytest.mark.parametrize("case", SLIPS)
def test_a_slip_is_named(case):
    assert_refused(case, SLIPS[case])
