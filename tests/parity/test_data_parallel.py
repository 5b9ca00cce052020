"""The manual's data-parallel steps run on two processes, from weights that npseq saved."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.parity import pytorch

import npseq

MANUAL = Path(__file__).parents[2] / "docs" / "pytorch.md"
SETUP = """
nn, F = torch.nn, torch.nn.functional
model = nn.Sequential(nn.Embedding(10, 4), nn.Tanh(), nn.Linear(4, 10)).double()
model[2].weight = model[0].weight
dataset = torch.utils.data.TensorDataset(torch.arange(8), torch.arange(8) * 3 % 10)
batch_size, epochs = 4, 20
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_halves_of_a_batch_train_as_the_whole_does_in_npseq(tmp_path):
    pytorch()
    blocks = re.findall(r"```text\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    (steps,) = (block for block in blocks if "DistributedDataParallel" in block)
    (tmp_path / "train.py").write_text(f"import torch{SETUP}{steps}")
    exec(SETUP, ours := {"torch": npseq})
    model, (x, y) = ours["model"], ours["dataset"].tensors
    npseq.save(model.state_dict(), tmp_path / "model.safetensors")

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*torchrun, *local, "train.py"], cwd=tmp_path, env=env, check=True, timeout=300)

    optimizer = npseq.optim.Adam(model.parameters())
    for _ in range(ours["epochs"]):
        optimizer.zero_grad()
        npseq.nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    trained = npseq.load(tmp_path / "trained.safetensors")
    for name, weight in model.state_dict().items():
        np.testing.assert_allclose(trained[name].numpy(), weight.numpy(), rtol=0, atol=1e-9)
