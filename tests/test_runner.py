"""`npseq run` behaves as `python` does, with `torch` meaning npseq."""

import os
import subprocess
import sys
from multiprocessing import get_all_start_methods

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
        ("torch.kron(1, 2)", "torch.kron"),
        ("import torch.distributed.rpc as rpc; rpc.init_rpc()", "torch.distributed.rpc.init_rpc"),
        ("from torch.optim import LBFGS; LBFGS([])", "torch.optim.LBFGS"),
        ("from torch import fft; fft.rfft(1)", "torch.fft.rfft"),
        ("from torch.nn import DataParallel as P; P(1)", "torch.nn.DataParallel"),
        ("class Model(torch.jit.ScriptModule): pass", "torch.jit.ScriptModule"),
        ("import torch.multiprocessing as mp; mp.spawn(print)", "torch.multiprocessing.spawn"),
        ("print(1 if torch.onnx.some_flag else 2)", "torch.onnx.some_flag"),
        ("torch.ones(1).to(torch.bfloat16)", "torch.bfloat16 tensors"),
        ("torch.zeros(1, dtype=torch.bfloat16)", "torch.bfloat16 tensors"),
        ("torch.autocast('cpu', torch.bfloat16)", "torch.autocast on the CPU"),
        ("torch.amp.GradScaler('cpu')", "torch.amp.GradScaler on the CPU"),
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


def output_of(path, *args):
    result = npseq_run(path, *args, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize(
    "line, meant",
    [
        ("torch.zeroes(1)", "torch.zeros"),
        ("torch.nn.Lstm(1, 1)", "torch.nn.LSTM"),
        ("torch.ones(1).unsqeeze(0)", "torch.Tensor.unsqueeze"),
        ("from torch.nn import Linaer; Linaer(1, 1)", "torch.nn.Linear"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(line, meant, script):
    (message,) = npseq_run(script(f"import torch\n{line}")).stderr.splitlines()
    assert message.endswith(f"The nearest name is {meant}")


def test_what_is_lacking_can_be_imported_and_named(script):
    source = """
import inspect, typing, torch, torch.onnx, torch.multiprocessing as mp, torch.distributed as dist
import torch.utils.data.distributed, torch.utils.checkpoint
from torch.distributed import init_process_group
from torch.distributed.fsdp.wrap import wrap
from torch.nn.attention import SDPBackend
from torch.nn.modules.batchnorm import _LazyNormBase
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DistributedSampler
def unwrap(model: torch.nn.Module | DDP, sampler: typing.Optional[DistributedSampler] = None):
    return model.module if isinstance(model, torch.nn.DataParallel) else model
torch._dynamo.config.suppress_errors = True
inspect.stack()
print(unwrap(1), dist.is_available(), dist.is_initialized())
"""
    assert output_of(script(source)) == "1 False False\n"


def test_gpu_scaffolding_changes_nothing(script):
    source = """
import torch
from torch.cuda.amp import GradScaler, autocast
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
torch.set_float32_matmul_precision("high")
kind = torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
model = torch.nn.Linear(1, 1, bias=False)
assert torch.compile(model) is model is torch.compile(mode="max-autotune")(model)
torch.nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), 0.25)
for scaler in GradScaler(enabled=False), torch.amp.GradScaler("cpu", enabled=kind == torch.half):
    with autocast(False), torch.autocast("cpu", torch.bfloat16, enabled=False):
        loss = model(torch.ones(1).pin_memory()).sum()
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    torch.cuda.synchronize()
print(model.weight.item(), torch.bfloat16, torch.cuda.max_memory_allocated())
"""
    assert output_of(script(source)) == "0.5 torch.bfloat16 0\n"


def test_strings_are_pytorchs(script):
    source = """
import importlib.metadata, pickle, torch
x, v = torch.ones(2, dtype=torch.float64), torch.__version__
print(v.partition("+")[0], importlib.metadata.version("torch").partition("+")[0])
print(v >= "2.2", v < (2, 14), v > "2.13")
print(x, x.shape, x.dtype, x.type(), x.device, pickle.loads(pickle.dumps((x, x.dtype, x.shape))))
print(*map(type, (x, x.shape, x.dtype, x.device, torch.nn.Parameter(x))))
"""
    assert output_of(script(source)).splitlines() == [
        "2.13.0 2.13.0",
        "True True False",
        "tensor([1., 1.], dtype=torch.float64) torch.Size([2]) torch.float64 torch.DoubleTensor "
        "cpu (tensor([1., 1.], dtype=torch.float64), torch.float64, torch.Size([2]))",
        "<class 'torch.Tensor'> <class 'torch.Size'> <class 'torch.dtype'> <class 'torch.device'> "
        "<class 'torch.nn.parameter.Parameter'>",
    ]


@pytest.mark.parametrize("method", sorted({"spawn", "forkserver"} & {*get_all_start_methods()}))
def test_children_get_npseq(method, script):
    source = """
import multiprocessing, sys, torch.nn as nn, torch
def work(x):
    return torch.__name__, nn.ReLU()(x) * 2
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    context.set_forkserver_preload(["torch"])
    with context.Pool(1) as pool:
        print(*pool.apply(work, [torch.ones(1)]))
"""
    assert output_of(script(source), method) == "npseq tensor([2.])\n"


def test_tensorboard_gets_the_values(script, tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    source = """
import sys, torch
from torch.utils.tensorboard.writer import SummaryWriter
assert torch.utils.tensorboard.SummaryWriter is SummaryWriter
weight = torch.nn.Parameter(torch.tensor([1.0, 2.0]))
with SummaryWriter(log_dir=sys.argv[1]) as writer:
    writer.add_scalar("loss", weight.sum(), 7)
    writer.add_histogram("weight", weight, 7)
    assert writer.log_dir == sys.argv[1]
"""
    output_of(script(source), tmp_path / "runs")
    (file,) = (tmp_path / "runs").iterdir()
    content, values = file.read_bytes(), []
    while content:  # a record: its length, a checksum, the event, a checksum
        end = 12 + int.from_bytes(content[:8], "little")
        values += events.Event.FromString(content[12:end]).summary.value
        content = content[end + 4 :]
    assert (values[0].simple_value, values[1].histo.max) == (3, 2)


def test_one_line_does_the_same_in_a_notebook(tmp_path):
    pytest.importorskip("IPython")
    cells = "%load_ext npseq\nimport torch.nn as nn, torch\nprint(torch.__name__, nn.ReLU())"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cells]
    assert "npseq ReLU()" in subprocess.run(command, capture_output=True, text=True).stdout
