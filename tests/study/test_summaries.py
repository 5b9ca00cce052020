import pytest

import npseq
from npseq import nn, study


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(10, 4), nn.LSTM(4, 4)
        self.dropout, self.output = nn.Dropout(), nn.Linear(4, 10)
        self.output.weight = self.embedding.weight
        self.output.bias.requires_grad_(False)

    def forward(self, ids):
        x = self.dropout(self.embedding(ids)) + npseq.randn(4)
        return self.output(self.dropout(self.rnn(x)[0]))


def test_shapes_and_counts():
    summary = study.summary(Tied(), npseq.zeros(5, 2).long())
    rows = {row.name: row for row in summary.rows}
    assert rows["rnn"][2:] == ("(5, 2, 4)", "(5, 2, 4), [(1, 2, 4), (1, 2, 4)]", 1, 160)
    assert (rows["output"].parameters, rows["dropout"].calls) == (10, 2)
    assert str(summary).endswith("210 parameters, 200 trainable")


def test_parameters_of_a_module_that_is_never_called_count():
    model, x = nn.TransformerEncoderLayer(8, 2, 16), npseq.randn(3, 1, 8)
    assert study.summary(model, src=x).parameters == sum(p.numel() for p in model.parameters())


def test_the_model_and_the_generator_are_left_as_they_were():
    model = Tied()
    model.rnn.eval()
    state = npseq.get_rng_state()
    with pytest.raises(ValueError):
        study.summary(model, npseq.zeros(5, 2, 1).long())
    assert npseq.equal(npseq.get_rng_state(), state)
    assert (model.training, model.dropout.training, model.rnn.training) == (True, True, False)
    assert not any(module._forward_hooks for module in model.modules())
