"""What `torch.save` wrote opens, and no such file can run code or take the process down."""

import io
import os
import pickle
import random
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
from support.parity import assert_parity, pytorch

import npseq

SAMPLE = Path(__file__).with_name("from_pytorch.pt")


def everything(torch):
    """The content of `SAMPLE`, which PyTorch 2.13 saved."""
    grid = torch.arange(12.0).view(3, 4)
    kinds = "float64 float16 int64 int32 int16 int8 uint8 bool".split()  # noqa: SIM905
    return {
        "views": OrderedDict(a=grid, tied=grid, t=grid.T, part=grid[1:, ::2], one=grid[2, 3]),
        "kinds": [torch.tensor([1, 0], dtype=getattr(torch, kind)) for kind in kinds],
        "odd": (torch.zeros(0, 3), torch.ones(1).expand(2, 3), torch.ones(1, requires_grad=True)),
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "plain": [None, True, -(2**70), 0.1, "序列", b"\xff", b"", {(1, 2): {3}}, Counter("aab")],
        "torch": [grid.shape, torch.float64],
        "numpy": [np.float64(0.5), np.int32(3), np.arange(6.0).reshape(2, 3).T, np.zeros(0)],
    }


def through_pytorch(obj, **options):
    file = io.BytesIO()
    pytorch().save(obj, file, **options)
    return npseq.load(io.BytesIO(file.getvalue()))


def opened(pickled=None, **changed):
    """`SAMPLE` with other bytes in some of its entries."""
    changed = changed if pickled is None else {"data.pkl": pickled}
    file = io.BytesIO()
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, changed.get(name.partition("/")[2], old.read(name)))
    return npseq.load(io.BytesIO(file.getvalue()))


def test_the_sample_opens_without_pytorch():
    assert repr(npseq.load(SAMPLE)) == repr(everything(npseq))


@pytest.mark.parametrize("protocol", [2, 4])
def test_what_pytorch_saves_now(protocol):
    got = through_pytorch(everything(pytorch()), pickle_protocol=protocol)
    assert repr(got) == repr(everything(npseq))


def test_views_share_their_memory_and_its_guard():
    views = npseq.load(SAMPLE)["views"]
    y = (npseq.ones(4, requires_grad=True) * views["a"]).sum()
    views["t"][3, 2] = -1
    assert views["a"] is views["tied"] and views["one"].item() == -1
    with pytest.raises(RuntimeError):
        y.backward()


def test_bfloat16_arrives_as_float32():
    values = pytorch().tensor([1.5, -3e30]).bfloat16()
    np.testing.assert_array_equal(through_pytorch(values).numpy(), values.float(), strict=True)


def test_a_run_of_pytorchs_goes_on():
    def start(torch):
        model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Dropout())
        return model, torch.optim.Adam(model.parameters(), 0.1)

    def step(torch, model, optimizer):
        optimizer.zero_grad()
        model(torch.randn(4, 3)).sum().backward()
        optimizer.step()
        return dict(model.state_dict())

    torch, file = pytorch(), io.BytesIO()
    step(torch, *(run := start(torch)))
    torch.save([*(part.state_dict() for part in run), torch.get_rng_state()], file)

    def case(side):
        run, saved = start(side.torch), side.torch.load(io.BytesIO(file.getvalue()))
        for part, state in zip(run, saved):
            part.load_state_dict(state)
        side.torch.set_rng_state(saved[2])
        return step(side.torch, *run)

    assert_parity(case)


def test_a_whole_model_is_refused_with_the_mend():
    with pytest.raises(ValueError, match=r"Linear.*state_dict\(\)"):
        through_pytorch(pytorch().nn.Linear(1, 1))


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_nothing_else_is_called(protocol, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match="mkdir"):
        opened(pickle.dumps(MakesAFolder(), protocol))
    assert os.listdir(tmp_path) == []


def one_tensor(offset=0, shape=(12,), strides=(1,), count=12, key="0"):
    """The pickle of a view of the sample's first storage, which has 12 floats."""

    def spelt(*values):
        return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)

    storage = b"(" + spelt("storage") + b"ctorch\nFloatStorage\n" + spelt(key, "cuda:0", count)
    rest = spelt(offset, shape, strides, False, None)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"tQ" + rest + b"tR."


def test_a_tensor_saved_on_a_gpu_arrives_on_the_cpu():
    assert opened(one_tensor(9, (2,), (2,))).tolist() == [9, 11]


BAD = {
    "offset": one_tensor(offset=1),
    "negative offset": one_tensor(offset=-1),
    "stride": one_tensor(strides=(2,)),
    "negative stride": one_tensor(offset=11, strides=(-1,)),
    "overflow": one_tensor(shape=(2**32 + 1,), strides=(2**62,)),
    "rank": one_tensor(shape=(2, 2)),
    "count": one_tensor(count=2**40),
    "key": one_tensor(key="../data.pkl"),
    "memo": b"Nr\xff\xff\xff\x7f.",
    "length": b"\x8e" + (2**40).to_bytes(8, "little") + b".",
    "deep key": b"})" + b"\x85" * 10**6 + b"Ns.",
    "doubling key": b"})" + b"q\0h\0\x86" * 80 + b"Ns.",
    "loop": b"]q\0h\0a.",
    "bare name": b"ctorch._utils\n_rebuild_tensor_v2\n.",
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_pickles(kind):
    with pytest.raises(ValueError, match="damaged|nested"):
        opened(BAD[kind])


def test_a_compressed_archive_is_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data.pkl", bytes(10**6))
    with pytest.raises(ValueError, match="compressed"):
        npseq.load(io.BytesIO(file.getvalue()))


@pytest.mark.filterwarnings("ignore:.*invalid escape")
@pytest.mark.parametrize("part", ["archive", "pickle"])
def test_fuzzed_files_open_or_are_refused(part):
    rng, refused = random.Random(0), 0
    with zipfile.ZipFile(SAMPLE) as archive:
        whole = SAMPLE.read_bytes() if part == "archive" else archive.read(archive.namelist()[0])
    for _ in range(500):
        content = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at, source, n = rng.randrange(len(whole)), rng.randrange(len(whole)), rng.randint(1, 9)
            new = rng.choice([rng.randbytes(1), b"", whole[source : source + n]])
            content[at : at + rng.choice([len(new), n])] = new
        try:
            loaded = npseq.load(io.BytesIO(content)) if part == "archive" else opened(content)
        except ValueError as error:
            assert str(error).startswith("load: ")
            refused += 1
        else:  # the archive has checksums; a changed pickle may be another good one
            assert part == "pickle" or repr(loaded) == repr(everything(npseq))
            assert "_Call" not in repr(loaded)
    assert 250 < refused < 500
