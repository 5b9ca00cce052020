"""What a search of one's own relies on: states are values, and modes are put back."""

import pytest

import npseq
from npseq import decoding, models, nn

MODELS = {
    "recurrent": lambda: models.RecurrentLanguageModel(12, 8, 8),
    "transformer": lambda: models.TransformerLanguageModel(12, 8, 2, 2),
    "short context": lambda: models.TransformerLanguageModel(12, 8, 2, 2, context=5),
    "encoder-decoder": lambda: models.EncoderDecoder(12, 12, 8, 8),
    "attention": lambda: models.AttentionEncoderDecoder(12, 12, 8, 8),
    "transformer encoder-decoder": lambda: models.TransformerEncoderDecoder(12, 12, 8, 2, 2),
}


@pytest.mark.parametrize("name", MODELS)
@npseq.no_grad()
def test_a_state_can_be_stepped_many_times(name):
    npseq.manual_seed(0)
    model, given = MODELS[name]().eval(), npseq.tensor([[4, 5], [6, 0]])

    def after(step, *tokens):
        for token in tokens:
            step = model.step(npseq.full((2,), token), step.state)
        return step

    tree = {(): model.start(given)}
    for _ in range(3):  # breadth first, so that siblings are made before either goes on
        tree = {(*path, t): after(step, t) for path, step in tree.items() for t in (7, 8)}
    for path, step in tree.items():
        assert npseq.allclose(step.logits, after(model.start(given), *path).logits, atol=1e-5)


def test_evaluating_goes_through_train_and_restores_each_module():
    class Noisy(nn.Module):
        def train(self, mode=True):
            self.noise = mode
            return super().train(mode)

    model = nn.Sequential(Noisy(), Noisy(), nn.Sequential(Noisy())).train()
    model[1].eval()
    model[2].eval()[0].train()
    with pytest.raises(ZeroDivisionError), decoding.evaluating(model):
        assert not any(m.training or getattr(m, "noise", False) for m in model.modules())
        raise ZeroDivisionError
    assert [m.training for m in model.modules()] == [True, True, False, False, True]
    assert [model[0].noise, model[1].noise, model[2][0].noise] == [True, False, True]
