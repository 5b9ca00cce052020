"""Train a character LSTM on a text file, report its test loss, and print a sample.

python examples/char_lstm.py train.txt --test test.txt --minutes 3
"""

import argparse
import time
from pathlib import Path

import npseq
from npseq import nn
from npseq.nn import functional as F

BATCH, WINDOW, LEARNING_RATE = 32, 64, 0.006


class CharLSTM(nn.Module):
    def __init__(self, characters, width=64, hidden=256):
        super().__init__()
        self.embedding = nn.Embedding(characters, width)
        self.lstm = nn.LSTM(width, hidden, batch_first=True)
        self.output = nn.Linear(hidden, characters)

    def forward(self, ids, state=None):
        """ids (batch, time) → the next character's logits (batch, time, characters), and state."""
        h, state = self.lstm(self.embedding(ids), state)
        return self.output(h), state


def train(model, ids, seconds):
    optimizer = npseq.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)
    start, step = time.monotonic(), 0
    while (done := (time.monotonic() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done)  # zero as the time runs out
        starts = npseq.randint(len(ids) - WINDOW, (BATCH, 1))
        windows = ids[starts + npseq.arange(WINDOW + 1)]

        logits, _ = model(windows[:, :-1])
        loss = F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

        step += 1
        if step % 200 == 0:
            print(f"{done:4.0%}  step {step}  loss {loss:.3f}", flush=True)


@npseq.no_grad()
def mean_loss(model, ids):
    """Nats per character, reading the text once from start to end."""
    total, state = 0.0, None
    for x, y in zip(ids[:-1].split(1000), ids[1:].split(1000)):
        logits, state = model(x[None], state)
        total += F.cross_entropy(logits[0], y, reduction="sum").item()
    return total / (len(ids) - 1)


@npseq.no_grad()
def sample(model, first, length=400, temperature=0.8):
    """Draw each character from the model, and feed it back in."""
    ids, state = [first], None
    for _ in range(length):
        logits, state = model(npseq.tensor([ids[-1:]]), state)
        ids.append(npseq.multinomial(F.softmax(logits[0, 0] / temperature, dim=0), 1).item())
    return ids


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text")
    parser.add_argument("--test", type=Path, help="text to test on (default: the last tenth)")
    parser.add_argument("--minutes", type=float, default=3.0)
    args = parser.parse_args()

    text = args.file.read_text("utf-8-sig")
    cut = len(text) if args.test else int(0.9 * len(text))
    text += args.test.read_text("utf-8-sig") if args.test else ""
    if cut <= WINDOW or len(text) - cut < 2 or not args.minutes > 0:
        parser.error(f"needs some minutes, over {WINDOW} characters to train on and 2 to test on")
    alphabet = sorted(set(text))
    id_of = {character: i for i, character in enumerate(alphabet)}
    ids = npseq.tensor([id_of[character] for character in text])

    npseq.manual_seed(0)
    model = CharLSTM(len(alphabet))
    train(model, ids[:cut], 60 * args.minutes)
    print(f"test loss {mean_loss(model, ids[cut:]):.3f} nats per character\n")
    print("".join(alphabet[i] for i in sample(model, id_of[text[0]])))


if __name__ == "__main__":
    main()
