"""A small GPT: a registered causal mask, tied weights, and weight decay on the matrices only."""

import inspect
import random
from dataclasses import dataclass

import torch
import torch.nn as nn
from torch.nn import functional as F
from toy import EOS, WORDS, finish, parser, prepare, sentences


@dataclass
class Settings:
    dropout: float
    context: int = 10
    width: int = 16
    heads: int = 4


class Layer(nn.Module):
    def __init__(self, settings: Settings, fused: bool):
        super().__init__()
        width, context = settings.width, settings.context
        self.settings, self.fused = settings, fused
        self.before_attention, self.before_mlp = (
            nn.LayerNorm(width),
            nn.LayerNorm(width, bias=False),
        )
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.register_buffer("bias", torch.tril(torch.ones(context, context))[None, None])

    def attend(self, x: torch.Tensor) -> torch.Tensor:
        B, T, C = x.size()
        p = self.settings.dropout if self.training else 0
        q, k, v = (
            part.view(B, T, self.settings.heads, -1).transpose(1, 2)
            for part in self.qkv(x).split(C, dim=2)
        )
        if self.fused:
            mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=p, is_causal=True)
        else:
            scores = q @ k.transpose(-2, -1) * k.shape[-1] ** -0.5
            scores = scores.masked_fill(self.bias[:, :, :T, :T] == 0, float("-inf"))
            mixed = F.dropout(scores.softmax(-1), p) @ v
        return self.merge(mixed.transpose(1, 2).reshape(B, T, C))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attend(self.before_attention(x))
        return x + self.down(F.gelu(self.up(self.before_mlp(x))))


class GPT(nn.Module):
    def __init__(self, settings: Settings):
        super().__init__()
        self.settings = settings
        fused = hasattr(torch.nn.functional, "scaled_dot_product_attention")
        self.body = nn.ModuleDict(
            {
                "words": nn.Embedding(len(WORDS), settings.width),
                "places": nn.Embedding(settings.context, settings.width),
                "layers": nn.Sequential(Layer(settings, False), Layer(settings, fused)),
                "norm": nn.LayerNorm(settings.width),
            }
        )
        self.head = nn.Linear(settings.width, len(WORDS), bias=False)
        self.body.words.weight = self.head.weight
        self.apply(self.initialise)

    def initialise(self, module):
        if isinstance(module, (nn.Linear, nn.Embedding)):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.05)
        if isinstance(module, nn.Linear) and module.bias is not None:
            torch.nn.init.zeros_(module.bias)

    def forward(self, ids, targets=None):
        places = torch.arange(0, ids.size(1), dtype=torch.long, device=ids.device)
        x = self.body.norm(self.body.layers(self.body.words(ids) + self.body.places(places)))
        if targets is None:
            return self.head(x[:, [-1], :])
        return F.cross_entropy(self.head(x).flatten(0, 1), targets.view(-1), ignore_index=-1)

    @torch.no_grad()
    def continue_text(self, ids, count, top_k):
        for _ in range(count):
            logits = self(ids[:, -self.settings.context :])[:, -1, :] / 0.7
            best, _ = torch.topk(logits, top_k)
            logits[logits < best[:, [-1]]] = -float("Inf")
            ids = torch.cat((ids, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), 1)
        return ids


def main():
    args, rng = parser.parse_args(), random.Random(2)
    torch.manual_seed(5)
    torch.cuda.manual_seed_all(5)
    model = GPT(Settings(args.dropout)).to("cpu")
    prepare(model, args)
    text = torch.tensor([w for s in sentences(200) for w in (*s, EOS)], dtype=torch.long)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
    ]
    extra = {"fused": False} if "fused" in inspect.signature(torch.optim.AdamW).parameters else {}
    optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95), **extra)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=50, eta_min=1e-3)
    print(sum(p.numel() for p in model.parameters()), "parameters")
    for _ in range(args.steps):
        for _ in range(2):  # the gradients of two small batches add up
            starts = torch.tensor([rng.randrange(len(text) - 11) for _ in range(4)])
            x, y = (torch.stack([text[i + k : i + k + 10] for i in starts]) for k in (0, 1))
            loss = model(x, y)
            (loss / 2).backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        print(f"loss {loss.item():.12f} norm {norm:.3f}")
    sample = model.eval().continue_text(torch.full((1, 1), EOS), 12, top_k=3)
    print(*(WORDS[i] for i in sample[0].tolist()))
    finish(model, args)


if __name__ == "__main__":
    main()
