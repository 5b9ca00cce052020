"""Checkpoints come back as they went in, and bad files get an error that gives the mend."""

import errno
import io
import json
import os
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import npseq
from npseq import nn
from npseq.utils import serialization

VERSION_1 = Path(__file__).with_name("version_1.safetensors")


def everything():
    """The content of `VERSION_1`. Never change this, nor that file: add another."""
    grid = npseq.arange(6.0).view(2, 3)
    return {
        "z": OrderedDict([(2, grid), (0, grid.T), ("2", grid[:, ::2]), ((1, None), grid)]),
        "plain": [None, True, -(2**70), 0.1, float("inf"), '序列\n"\udc80', (), [{}], ((1,),)],
        "dtypes": [npseq.tensor([1, 0], dtype=d) for d in (npseq.double, npseq.long, npseq.int32)],
        "small": (npseq.tensor(True), npseq.zeros(0, 2), npseq.ones(1).byte().expand(3)),
        "grad": [npseq.ones(1, requires_grad=True), nn.Parameter(npseq.ones(2))],
        "frozen": nn.Parameter(npseq.ones(1), requires_grad=False),
        "numpy": [np.arange(4, dtype=np.uint32)[::-1], np.float32(0.1), np.float64(2)],
        "z.2": npseq.tensor(7),
        "__metadata__": npseq.tensor(8),
        "tensor": {"tensor": "z.2"},
    }


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, npseq.Tensor):
        assert got.requires_grad == expected.requires_grad
        assert_same(got.detach().numpy(), expected.detach().numpy())
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(got, expected, strict=True)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple)):
        for a, b in zip(got, expected, strict=True):
            assert_same(a, b)
    else:
        assert repr(got) == repr(expected)


def saved(obj):
    file = io.BytesIO()
    npseq.save(obj, file)
    return file.getvalue()


def load_bytes(content):
    return npseq.load(io.BytesIO(content))


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    "obj", [everything(), npseq.ones(2), None, float("nan"), -0.0, {}, nested(100)], ids=type
)
def test_round_trip(obj, tmp_path):
    npseq.save(obj, tmp_path / "checkpoint")
    assert os.listdir(tmp_path) == ["checkpoint"]
    assert_same(npseq.load(str(tmp_path / "checkpoint"), "cpu", weights_only=True), obj)
    assert_same(load_bytes(saved(obj)), obj)


def test_format_version_1_still_loads():
    assert_same(npseq.load(VERSION_1), everything())


def test_loaded_tensors_are_writable_and_ties_are_kept():
    weight = npseq.zeros(2, 2)
    loaded = load_bytes(saved({"a": weight, "b": weight.detach(), "c": weight.clone()}))
    loaded["a"] += 1
    assert [t.sum().item() for t in loaded.values()] == [4, 4, 0]


def test_a_flat_dict_is_a_plain_safetensors_file():
    grid = npseq.arange(6).view(2, 3)
    plain = safetensors.numpy.load(saved({"a.w": grid, "tied": grid, "turned": grid.T}))
    expected = {"a.w": grid.tolist(), "tied": grid.tolist(), "turned": grid.T.tolist()}
    assert {name: array.tolist() for name, array in plain.items()} == expected


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file(step, failure, tmp_path, monkeypatch):
    def fail(*args):
        raise failure

    npseq.save("earlier", tmp_path / "model.pt")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(failure)):
        npseq.save("later", tmp_path / "model.pt")
    assert npseq.load(tmp_path / "model.pt") == "earlier"
    assert os.listdir(tmp_path) == ["model.pt"]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_overwriting_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    npseq.save(1, real)
    real.chmod(0o600)
    link.symlink_to(real)
    npseq.save(2, link)
    assert (npseq.load(real), link.is_symlink(), real.stat().st_mode & 0o777) == (2, True, 0o600)


def test_a_missing_folder_is_reported_under_the_given_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="model.pt"):
        npseq.save(1, tmp_path / "absent" / "model.pt")


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(TypeError, match=r"save\(obj, f\)"):
        npseq.save("model.pt", {"w": 1})
    with pytest.raises(TypeError, match="'rb'"):
        npseq.load(io.StringIO("text"))
    with pytest.raises(OSError):
        npseq.save(1, f"{tmp_path}/folder/")
    assert os.listdir(tmp_path) == []


def test_what_cannot_be_saved(monkeypatch):
    with pytest.raises(TypeError, match=r"Linear at \['model'\].*state_dict\(\)"):
        saved({"model": nn.Linear(1, 1)})
    with pytest.raises(TypeError, match=r"set at \[0\]"):
        saved([{1}])
    loop = []
    loop += [loop, loop]
    for deep in (loop, nested(101)):
        with pytest.raises(ValueError, match="100 levels"):
            saved(deep)
    monkeypatch.setattr(serialization, "MAX_HEADER_BYTES", 1000)
    with pytest.raises(ValueError, match="into tensors"):
        saved(list(range(1000)))


def test_every_cut_and_every_changed_byte_is_noticed():
    obj = {"words": ["a", "b"], "w": npseq.ones(2)}
    content = saved(obj)
    for n in range(len(content)):
        with pytest.raises(ValueError, match="^load: "):
            load_bytes(content[:n])
        try:
            loaded = load_bytes(content[:n] + bytes([content[n] ^ 1]) + content[n + 1 :])
        except ValueError as error:
            assert str(error).startswith("load: ")
        else:  # the byte lay in a note for other readers
            assert_same(loaded, obj)


def crafted(structure, version="1"):
    checksum = serialization._checksum(structure, {})
    metadata = {"npseq.version": version, "npseq.structure": structure, "npseq.crc32": checksum}
    return safetensors.numpy.save({}, metadata)


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/notes.txt", "text")
    return file.getvalue()


BAD_FILES = {
    "text": (b"epoch 1, loss 0.25\n", "not a safetensors file"),
    "pickle": (pickle.dumps({"a": 1}), "save_model"),
    "zip": (zipped(), "not one from torch.save"),
    "newer": (crafted("1", version="2"), "version 2.*upgrade"),
    "deep": (crafted(json.dumps(nested(101))), "100 levels"),
    "very deep": (crafted("[" * 10**5 + "]" * 10**5), "100 levels"),
    "absent tensor": (crafted('{"tensor": "w"}'), "damaged"),
    "unknown kind": (crafted('{"code": "w"}'), "damaged"),
    "list as key": (crafted('{"dict": [[[], 1]]}'), "damaged"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files(kind, tmp_path):
    content, message = BAD_FILES[kind]
    (tmp_path / "bad.pt").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.pt.*{message}"):
        npseq.load(tmp_path / "bad.pt")


def test_two_saves_give_the_same_bytes():
    assert len({saved(everything()) for _ in range(10)}) == 1


def test_foreign_metadata_makes_no_key():
    arrays = {"weight": np.ones((1, 1), np.float32), "bias": np.ones(1, np.float32)}
    notes = {"best": "weight", "modelspec.title": "bias", "bias": "weight"}
    loaded = load_bytes(safetensors.numpy.save(arrays, notes))
    assert sorted(loaded) == ["bias", "weight"]
    nn.Linear(1, 1).load_state_dict(loaded)


def test_a_tie_between_unlike_names_is_filled_when_a_model_asks():
    model = nn.Module()
    model.a = model.b = nn.Parameter(npseq.zeros(1))
    model.load_state_dict(load_bytes(safetensors.numpy.save({"a": np.ones(1, "f")}, {"b": "a"})))
    assert model.b.item() == 1
