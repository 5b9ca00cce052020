"""The task of notebooks 5 and 6: "the cat ... was", "the cats ... were", across a gap of words."""

import npseq
from npseq import nn
from npseq.nn import functional as F

WORDS = ["cat", "cats", "the", "which", "already", "ate", "some", "fish", "and", "milk", "today"]
VERBS = ["was", "were"]


def one_hot(words):
    """A sentence as (time, 1, len(WORDS))."""
    ids = npseq.tensor([[WORDS.index(word)] for word in words])
    return F.one_hot(ids, len(WORDS)).float()


def sentences(count, gap):
    """Sentences of "the cat" or "the cats" and then `gap` other words; and the verb of each."""
    ids = npseq.randint(2, len(WORDS), (2 + gap, count))
    plural = npseq.randint(0, 2, (count,))
    ids[0], ids[1] = WORDS.index("the"), plural
    return F.one_hot(ids, len(WORDS)).float(), plural


class VerbChooser(nn.Module):
    """Reads a sentence with a recurrent layer, and chooses the verb from its last activation."""

    def __init__(self, rnn):
        super().__init__()
        self.rnn, self.output = rnn, nn.Linear(rnn.hidden_size, len(VERBS))

    def forward(self, x):
        return self.output(self.rnn(x)[0][-1])

    def loss(self, gap, count=32):
        x, verbs = sentences(count, gap)
        return F.cross_entropy(self(x), verbs)

    def fit(self, gap, steps=150, rate=0.02):
        """Train with Adam on new sentences at every step. Returns the losses."""
        optimizer, losses = npseq.optim.Adam(self.parameters(), lr=rate), []
        for _ in range(steps):
            optimizer.zero_grad()
            loss = self.loss(gap)
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.step()
            losses.append(loss.item())
        return losses

    @npseq.no_grad()
    def accuracy(self, gap):
        x, verbs = sentences(500, gap)
        return (self(x).argmax(1) == verbs).float().mean().item()
