"""An LSTM language model: truncated BPTT, and SGD written by hand through `.data`."""

import math

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.autograd import Variable
from toy import EOS, WORDS, finish, parser, prepare, sentences

args = parser.parse_args()
torch.manual_seed(7)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CELL, STREAMS, WINDOW, WIDTH = "LSTM", 6, 9, 24


class WordModel(nn.Module):
    def __init__(self, words, layers):
        super().__init__()
        self.layers = layers
        self.drop = nn.Dropout(args.dropout)
        self.lookup = nn.Embedding(words, WIDTH)
        self.rnn = getattr(nn, CELL)(WIDTH, WIDTH, layers, dropout=args.dropout)
        self.project = nn.Linear(WIDTH, words)
        self.project.weight = self.lookup.weight
        self.lookup.weight.data.uniform_(-1.5, 1.5)
        self.project.bias.data.zero_()
        for name, p in self.rnn.named_parameters():
            if name.startswith("bias_ih"):
                nn.init.constant_(p[WIDTH : 2 * WIDTH], 1.0)

    def blank_state(self, streams):
        like = next(self.parameters()).data
        h = Variable(like.new(self.layers, streams, WIDTH).zero_())
        return h, like.new_zeros(h.size())

    def forward(self, words, state):
        outputs, state = self.rnn(self.drop(self.lookup(words)), state)
        flat = self.drop(outputs).view(outputs.size(0) * outputs.size(1), outputs.size(2))
        return F.log_softmax(self.project(flat), dim=1), state


def cut_history(state):
    if isinstance(state, torch.Tensor):
        return state.detach()
    return [cut_history(part) for part in state]


text = [word for sentence in sentences(200) for word in sentence + [EOS]]
ids = torch.LongTensor(len(text))
for position, word in enumerate(text):
    ids[position] = word
ids = ids.narrow(0, 0, len(ids) // STREAMS * STREAMS).view(STREAMS, -1).t().contiguous().to(device)

model = WordModel(len(WORDS), 2).to(device)
prepare(model, args)
criterion = nn.NLLLoss()
state = model.blank_state(STREAMS)
for step in range(args.steps):
    start = step * WINDOW % (ids.size(0) - WINDOW - 1)
    model.zero_grad()
    log_probs, state = model(ids[start : start + WINDOW], cut_history(state))
    loss = criterion(log_probs, ids[start + 1 : start + 1 + WINDOW].view(-1))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    for p in model.parameters():
        p.data.add_(p.grad.data, alpha=-1.0)
    print(f"loss {loss:.12f} perplexity {math.exp(loss.item()):.2f}")

model.eval()
word, state = torch.randint(len(WORDS), (1, 1), dtype=torch.long), model.blank_state(1)
with torch.no_grad():
    for _ in range(8):
        log_probs, state = model(word, state)
        choice = torch.multinomial(log_probs.squeeze().div(0.8).exp().cpu(), 1)[0]
        word.fill_(choice)
        print(WORDS[choice], end=" ")
finish(model, args)
