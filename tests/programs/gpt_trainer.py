"""Trains a GPT with a GPU's scaffolding: mixed precision, compiling, a process group."""

import contextlib
import math
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

WIDTH, HEADS, BLOCK, STEPS, ACCUMULATE = 24, 3, 12, 30, 2
text = "a stitch in time saves nine, and a nine in time saves a stitch. " * 8
alphabet = sorted(set(text))
data = torch.tensor([alphabet.index(c) for c in text])

device = "cuda" if torch.cuda.is_available() else "cpu"
is_parallel = "WORLD_SIZE" in os.environ
if is_parallel:
    dist.init_process_group("nccl")
torch.manual_seed(3)
torch.cuda.manual_seed_all(3)
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
precision = torch.bfloat16 if device == "cuda" and torch.cuda.is_bf16_supported() else torch.float32
mixed = torch.autocast(device, precision) if device == "cuda" else contextlib.nullcontext()
scaler = torch.amp.GradScaler(device, enabled=precision == torch.float16)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, x):
        q, k, v = (
            self.qkv(self.before_attention(x)).unflatten(-1, (3, HEADS, -1)).movedim((2, 3), (0, 2))
        )
        heard = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(heard.transpose(1, 2).reshape_as(x))
        return x + self.mlp(self.before_mlp(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(len(alphabet), WIDTH), nn.Embedding(BLOCK, WIDTH)
        self.body = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, len(alphabet), bias=False)
        self.head.weight = self.tokens.weight
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.normal_(parameter, std=0.1)

    def forward(self, ids):
        places = torch.arange(ids.size(1), device=ids.device)
        return self.head(self.body(self.tokens(ids) + self.places(places)))


def next_batch():
    rows = data[torch.randint(len(data) - BLOCK, (8, 1)) + torch.arange(BLOCK + 1)]
    rows = rows.pin_memory().to(device, non_blocking=True) if device == "cuda" else rows.to(device)
    return rows[:, :-1], rows[:, 1:]


model = torch.compile(GPT().to(device), disable=device == "cpu")
if is_parallel:
    model = DistributedDataParallel(model)
groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
]
optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-6, fused=device == "cuda")
for step in range(STEPS):
    for group in optimizer.param_groups:
        group["lr"] = 0.01 * min((step + 1) / 4, 0.6 + 0.4 * math.cos(math.pi * step / STEPS))
    total = 0.0
    for _ in range(ACCUMULATE):
        ids, targets = next_batch()
        with mixed:
            loss = F.cross_entropy(model(ids).mT, targets) / ACCUMULATE
        scaler.scale(loss).backward()
        total += loss.item()
    scaler.unscale_(optimizer)
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad(set_to_none=True)
    if device == "cuda":
        torch.cuda.synchronize()
    print("loss", total, "norm", norm.item())
