"""Weights and optimizer state move both ways, and a resumed run equals the unbroken one."""

import numpy as np
import pytest
from support.parity import pytorch, to_numpy

import npseq

IDS = np.random.default_rng(0).integers(7, size=(10, 6))


def build(torch, dropout=0.0):
    nn = torch.nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(7, 4)
            self.conv = nn.Conv1d(4, 4, 3, padding=1)
            self.rnn = nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True, dropout=dropout)
            self.attend = nn.TransformerEncoderLayer(4, 2, 8, dropout, batch_first=True)
            self.head = nn.Linear(4, 7)
            self.head.weight = self.embed.weight
            self.register_buffer("shift", torch.randn(4))

        def forward(self, ids):
            x = self.conv(self.embed(ids).transpose(1, 2)).transpose(1, 2)
            return self.head(self.attend(self.rnn(x + self.shift)[0]))

    return Model().double()


def train(torch, model, optimizer, batches):
    losses = []
    for ids in batches:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(ids[:, :-1]).transpose(1, 2), ids[:, 1:])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def trained(torch):
    model = build(torch)
    train(torch, model, torch.optim.Adam(model.parameters(), 0.05), [torch.tensor(IDS)] * 3)
    return model


def assert_same_outputs(ours, theirs):
    got, expected = ours(npseq.tensor(IDS)), theirs(pytorch().tensor(IDS))
    np.testing.assert_allclose(to_numpy(got), to_numpy(expected), rtol=0, atol=1e-10)


def test_weights_go_to_pytorch(tmp_path):
    torch, path = pytorch(), str(tmp_path / "model.safetensors")
    ours = trained(npseq)
    npseq.save(ours.state_dict(), path)
    for read in (torch.load, pytest.importorskip("safetensors.torch").load_file):
        theirs = build(torch)
        theirs.load_state_dict(read(path))
        assert_same_outputs(ours, theirs)


def test_weights_come_from_pytorch(tmp_path):
    theirs, ours, path = trained(pytorch()), build(npseq), str(tmp_path / "model.safetensors")
    pytest.importorskip("safetensors.torch").save_model(theirs, path, {"format": "pt", "a": "b"})
    ours.load_state_dict(npseq.load(path))
    assert_same_outputs(ours, theirs)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_arrives_as_float32(dtype, tmp_path):
    torch, path = pytorch(), str(tmp_path / "half.safetensors")
    weight = torch.linspace(-3, 5, 6).view(2, 3).to(getattr(torch, dtype))
    pytest.importorskip("safetensors.torch").save_file({"w": weight}, path)
    np.testing.assert_array_equal(
        npseq.load(path)["w"].numpy(), weight.float().numpy(), strict=True
    )


def test_weights_come_from_torch_save(tmp_path):
    theirs, ours = trained(pytorch()), build(npseq)
    pytorch().save(theirs.state_dict(), tmp_path / "w.pt")
    ours.load_state_dict(npseq.load(tmp_path / "w.pt"))
    assert_same_outputs(ours, theirs)


def test_the_format_before_the_zip_is_refused_with_the_mend(tmp_path):
    torch = pytorch()
    torch.save({"w": torch.ones(1)}, tmp_path / "w.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(ValueError, match="pickle.*save_model"):
        npseq.load(tmp_path / "w.pt")


def carried(value, torch):
    """Nested data with its tensors copied into the library `torch`."""
    if isinstance(value, dict):
        return {key: carried(part, torch) for key, part in value.items()}
    return torch.tensor(to_numpy(value)) if hasattr(value, "detach") else value


def setup(torch, name, dropout=0.0):
    model = build(torch, dropout)
    options = {"momentum": 0.9} if name == "SGD" else {"weight_decay": 0.1, "eps": 1e-6}
    optimizer = getattr(torch.optim, name)(model.parameters(), lr=0.05, **options)
    return model, optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 9)


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW"])
@pytest.mark.parametrize("direction", [1, -1], ids=["to PyTorch", "from PyTorch"])
def test_training_goes_on_in_the_other_library(name, direction):
    def epochs(torch, model, optimizer, scheduler):
        losses = []
        for _ in range(3):
            losses += train(torch, model, optimizer, [torch.tensor(IDS)])
            scheduler.step()
        return losses

    source, target = [npseq, pytorch()][::direction]
    first, second = setup(source, name), setup(target, name)
    epochs(source, *first)
    for old, new in zip(first, second):
        new.load_state_dict(carried(old.state_dict(), target))
    np.testing.assert_allclose(epochs(target, *second), epochs(source, *first), atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW"])
def test_a_resumed_run_equals_the_unbroken_one(name, tmp_path):
    data = npseq.utils.data
    loader = data.DataLoader(data.TensorDataset(npseq.tensor(IDS)), 4, shuffle=True)

    def epochs(model, optimizer, scheduler):
        losses = []
        for _ in range(2):
            losses += train(npseq, model, optimizer, (ids for (ids,) in loader))
            scheduler.step()
        return losses, [p.tolist() for p in model.parameters()]

    def start(seed):
        npseq.manual_seed(seed)
        model, optimizer, scheduler = setup(npseq, name, dropout=0.3)
        return model.float(), optimizer, scheduler

    run = start(0)
    epochs(*run)
    npseq.save(([part.state_dict() for part in run], npseq.get_rng_state()), tmp_path / "run.pt")
    unbroken = epochs(*run)

    run = start(1)
    states, rng = npseq.load(tmp_path / "run.pt")
    for part, state in zip(run, states):
        part.load_state_dict(state)
    npseq.set_rng_state(rng)
    assert epochs(*run) == unbroken
