"""Reverse a sentence with an attention decoder that fills a buffer step by step."""

import random

import torch
from torch import nn, optim
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, Dataset
from toy import EOS, PAD, SOS, WORDS, finish, parser, prepare, sentences

args = parser.parse_args()
coin = random.Random(1)
H = 12


class Reversals(Dataset):
    def __init__(self):
        self.rows = sentences(76)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return torch.tensor(self.rows[i]), torch.LongTensor([SOS] + self.rows[i][::-1] + [EOS])


def collate(pairs):
    sources, targets = zip(*pairs)
    lengths = torch.as_tensor([len(source) for source in sources])
    return pad_sequence(sources), lengths, pad_sequence(targets, padding_value=PAD)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(3 * H, H)
        self.v = nn.Parameter(torch.FloatTensor(H))
        self.v.data.normal_(mean=0, std=H**-0.5)

    def forward(self, state, memory, padding):
        batch, length, _ = memory.shape
        repeated = state.unsqueeze(1).repeat(1, length, 1)
        energy = self.mix(torch.cat((repeated, memory), dim=2)).tanh().permute(0, 2, 1)
        scores = torch.bmm(self.v.expand(batch, 1, H), energy).squeeze(1)
        scores.masked_fill_(padding, -float("inf"))
        return F.softmax(scores, dim=1)


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(len(WORDS), H, PAD), nn.Dropout(args.dropout))
        self.encoder = nn.GRU(H, H, bidirectional=True)
        self.bridge = nn.Linear(2 * H, H)
        self.attention = Attention()
        self.decoder = nn.GRU(3 * H, H)
        self.out = nn.Linear(3 * H, len(WORDS))

    def forward(self, source, lengths, target, forcing):
        packed = pack_padded_sequence(self.embed(source), lengths.cpu(), enforce_sorted=False)
        memory, last = self.encoder(packed)
        memory = pad_packed_sequence(memory)[0].transpose(0, 1)
        state = torch.tanh(self.bridge(torch.cat([last[-2, :, :], last[-1, :, :]], 1)))[None]
        logits = torch.zeros(*target.size(), len(WORDS)).type_as(state)
        looks = state.new_zeros(len(target), *source.t().shape)
        word = target[0, :]
        for t in range(1, target.shape[0]):
            looks[t] = weights = self.attention(state[0], memory, source.eq(PAD).t())
            context = torch.einsum("bs,bsh->bh", weights, memory).unsqueeze(0)
            output, state = self.decoder(torch.cat((self.embed(word[None]), context), 2), state)
            logits[t] = self.out(torch.cat((output, context), -1)).squeeze(0)
            word = target[t] if coin.random() < forcing else logits[t].topk(1)[1].view(-1).detach()
        return logits, looks


model = Translator()
prepare(model, args)
loader = DataLoader(Reversals(), 8, collate_fn=collate)
optimizer = optim.Adam(filter(lambda p: p.requires_grad, model.parameters()), lr=2e-2)
scheduler = optim.lr_scheduler.StepLR(optimizer, 2, gamma=0.7)
criterion = nn.CrossEntropyLoss(ignore_index=PAD)
for _ in range(args.steps // len(loader)):
    for source, lengths, target in loader:
        optimizer.zero_grad()
        logits, looks = model(source, lengths, target, forcing=0.8)
        loss = 0
        for t in range(1, len(target)):
            loss += criterion(logits[t], target[t])
        loss += 0.01 * ((1 - looks.sum(0)) ** 2).mean()
        loss.backward()
        nn.utils.clip_grad_value_(model.parameters(), 1.0)
        optimizer.step()
        print("loss %.12f" % (loss.item() / len(target)))  # noqa: UP031
    scheduler.step()

with torch.no_grad():
    logits, _ = model.eval()(*next(iter(loader)), forcing=0)
print([WORDS[i] for i in logits[1:, 0].argmax(-1).tolist()])
finish(model, args)
