"""`npseq run` behaves as `python` does, with `torch` meaning npseq."""

import os
import subprocess
import sys

import pytest
from support.scripts import npseq_run


@pytest.fixture
def script(tmp_path):
    def write(source):
        (tmp_path / "script.py").write_text(source)
        return tmp_path / "script.py"

    return write


@pytest.mark.parametrize(
    "source",
    [
        "import sys, sibling; print(sys.argv, __name__, __file__, sys.path[0], sibling.x)",
        "import atexit, pickle\nclass A: pass\natexit.register(lambda: print(pickle.dumps(A())))",
        "raise SystemExit(3)",
        "import sys; sys.exit('stopped')",
        "def f():\n    raise ValueError('bad')\nprint('before')\nf()",
        "open('no such file')",
        "import no_such_module",
        "import math; math.missing",
        "def f(:",
    ],
)
def test_same_as_python(source, script, tmp_path):
    (tmp_path / "sibling.py").write_text("x = 1")
    path = script(source).relative_to(tmp_path.parent)
    args = ["--help", "-h", "two words", "--", "--version"]
    command = [sys.executable, str(path), *args]
    python = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path.parent)
    ours = npseq_run(path, *args, cwd=tmp_path.parent)
    assert (ours.returncode, ours.stdout) == (python.returncode, python.stdout)
    assert ours.stderr == python.stderr


def test_every_way_of_importing_gives_npseq_even_beside_an_installed_torch(script, tmp_path):
    (tmp_path / "installed" / "torch").mkdir(parents=True)
    (tmp_path / "installed" / "torch" / "__init__.py").write_text("raise SystemExit('wrong one')")
    source = """
import torch.nn.functional as F, torch.nn.init, torch.utils.data as Data, torch.cuda, npseq
from torch import nn, optim, tensor
from torch.autograd import Variable, gradcheck
from torch.nn.modules.module import Module
from torch.nn.parameter import Parameter
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import StepLR
from torch.utils.data.dataloader import DataLoader
assert torch is npseq and F is npseq.nn.functional and Data is npseq.utils.data
assert Module is nn.Module and Parameter is torch.nn.parameter.Parameter is nn.Parameter
assert pad_sequence is nn.utils.rnn.pad_sequence and StepLR is optim.lr_scheduler.StepLR
assert DataLoader is Data.DataLoader and callable(gradcheck) and tensor(2).item() == 2
assert not hasattr(torch, "fft")
"""
    paths = [str(tmp_path / "installed"), *filter(None, [os.environ.get("PYTHONPATH")])]
    result = npseq_run(script(source), env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "line, name",
    [
        ("torch.nn.Conv3d(1, 1, 1)", "torch.nn.Conv3d"),
        ("torch.ones(1).fft()", "torch.Tensor.fft"),
        ("torch.nn.Linear(1, 1).xpu()", "torch.nn.Linear.xpu"),
        ("import torch.distributed.rpc", "torch.distributed"),
        ("from torch.optim import LBFGS", "torch.optim.LBFGS"),
        ("from torch import fft", "torch.fft"),
    ],
)
def test_a_missing_name_gets_one_line(line, name, script):
    result = npseq_run(script(f"import torch\n{line}"))
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"script.py:2: npseq has no {name};" in message


def test_cuda_stays_on_the_cpu_with_one_notice(script):
    source = """
import torch, torch.backends.cudnn as cudnn
torch.backends.cudnn.deterministic = cudnn.benchmark = not torch.backends.mps.is_available()
x = torch.ones(2, device="cuda").cuda().to("cuda:0")
print(torch.nn.Linear(2, 1).cuda().to(torch.device("cuda"))(x).device, torch.cuda.is_available())
"""
    result = npseq_run(script(source))
    assert result.stdout == "cpu False\n"
    (notice,) = result.stderr.splitlines()
    assert "CPU" in notice


def test_a_missing_script(tmp_path):
    result = npseq_run(tmp_path / "absent.py")
    assert result.returncode == 2
    assert "absent.py" in result.stderr and "Traceback" not in result.stderr
