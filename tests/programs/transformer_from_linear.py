"""An encoder-decoder Transformer built from `Linear`, with label smoothing and warm-up."""

import copy
import math

import numpy as np
import torch
import torch.nn as nn
import torch.utils.data as Data
from torch.nn.parameter import Parameter
from torch.optim.lr_scheduler import LambdaLR
from toy import EOS, PAD, SOS, WORDS, finish, parser, prepare, sentences

args = parser.parse_args()
D, HEADS, LONGEST = 16, 2, 9


def copies(module, n):
    return nn.ModuleList([copy.deepcopy(module) for _ in range(n)])


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.bias = Parameter(torch.ones(D)), Parameter(torch.zeros(D))

    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        return self.gain * centred / (x.std(-1, keepdim=True) + 1e-6) + self.bias


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.maps = copies(nn.Linear(D, D), 4)

    def forward(self, x, memory, hidden):
        q, k, v = (
            linear(t).view(len(t), -1, HEADS, D // HEADS).transpose(1, 2)
            for linear, t in zip(self.maps, (x, memory, memory))
        )
        scores = torch.matmul(q, k.transpose(-1, -2)) / np.sqrt(D // HEADS)
        scores.masked_fill_(hidden.unsqueeze(1).repeat(1, HEADS, 1, 1), -1e9)
        self.weights = nn.Softmax(dim=-1)(scores)
        return self.maps[-1]((self.weights @ v).transpose(1, 2).contiguous().view(x.size()))


class Block(nn.Module):
    def __init__(self, attentions):
        super().__init__()
        self.attentions = copies(Heads(), attentions)
        self.norms = copies(Norm(), attentions + 1)
        self.feed = nn.Sequential(nn.Linear(D, 2 * D), nn.ReLU(inplace=True), nn.Linear(2 * D, D))
        self.dropout = nn.Dropout(p=args.dropout)

    def forward(self, x, *views):
        for attend, norm, (memory, hidden) in zip(self.attentions, self.norms, views):
            x = norm(x + self.dropout(attend(x, x if memory is None else memory, hidden)))
        return self.norms[-1](x + self.dropout(self.feed(x)))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(WORDS), D)
        self.encoder, self.decoder = copies(Block(1), 2), copies(Block(2), 2)
        self.generator = nn.Linear(D, len(WORDS), bias=False)
        self.generator.weight = self.embed.weight
        angles = torch.arange(0, LONGEST).unsqueeze(1) * torch.exp(
            torch.arange(0, D, 2) * -(math.log(10000.0) / D)
        )
        table = torch.zeros(LONGEST, D)
        table[:, 0::2], table[:, 1::2] = torch.sin(angles), torch.cos(angles)
        self.register_buffer("positions", table.unsqueeze(0))
        future = np.triu(np.ones((1, LONGEST, LONGEST)), k=1).astype("uint8")
        self.register_buffer("future", torch.from_numpy(future) != 0)
        for p in self.parameters():
            if p.dim() > 1:
                nn.init.xavier_uniform_(p)

    def place(self, ids):
        return self.embed(ids) * math.sqrt(D) + self.positions[:, : ids.size(1)]

    def forward(self, source, target):
        padding, n = source.data.eq(PAD).unsqueeze(1), target.size(-1)
        memory, x = self.place(source), self.place(target)
        for block in self.encoder:
            memory = block(memory, (None, padding))
        for block in self.decoder:
            x = block(
                x, (None, self.future[:, :n, :n] | (target == PAD)[:, None]), (memory, padding)
            )
        return self.generator(x).log_softmax(dim=-1)


def smoothed_loss(log_probs, target):
    wanted = log_probs.data.clone()
    wanted.fill_(0.1 / (len(WORDS) - 2))
    wanted.scatter_(1, target.data.unsqueeze(1), 0.9)
    wanted[:, PAD] = 0
    wanted[target == PAD] = 0
    return -(wanted * log_probs).sum() / (target != PAD).data.sum()


def padded(rows):
    return torch.LongTensor([row + [PAD] * (LONGEST - len(row)) for row in rows])


rows = sentences(80)
pairs = Data.TensorDataset(padded(rows), padded([[SOS, *row, EOS] for row in rows]))
model = Transformer()
prepare(model, args)
optimizer = torch.optim.Adam(model.parameters(), lr=0.03, betas=(0.9, 0.98), eps=1e-9)
schedule = LambdaLR(optimizer, lr_lambda=lambda t: min((t + 1) ** -0.5, (t + 1) * 10**-1.5))
for _ in range(args.steps // 10):
    for source, target in Data.DataLoader(pairs, 8):
        log_probs = model(source, target[:, :-1])
        loss = smoothed_loss(log_probs.view(-1, len(WORDS)), target[:, 1:].contiguous().view(-1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        schedule.step()
        print("loss", format(loss, ".12f"), "rate", optimizer.param_groups[0]["lr"])

model.eval()
source = pairs[0][0].view(1, -1)
written = torch.zeros(1, 1).fill_(SOS).type_as(source.data)
while written.size(1) < LONGEST and written[0, -1] != EOS:
    _, word = torch.max(model(source, written)[:, -1], dim=1)
    written = torch.cat([written, torch.empty(1, 1).type_as(source).fill_(word.data[0])], dim=1)
print(" ".join(WORDS[n.item()] for n in written.squeeze()))
finish(model, args)
