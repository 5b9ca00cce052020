"""Train three encoder-decoders to reverse sequences, and print their accuracy by length.

A sequence has 5 to 30 tokens, drawn from 20. Each model trains for the same number of steps on
fresh draws that leave out the test sequences, and decodes greedily. A result counts only if all of
it is right. The plain encoder-decoder must fit a sequence into one vector; the others look back.
"""

import argparse
import time

import numpy as np

import npseq
from npseq import decoding, models, nn, optim
from npseq.text import EOS

FIRST, SIZE = EOS + 1, EOS + 21  # the ordinary ids
SHORTEST, LONGEST, BATCH = 5, 30, 32
BANDS = [(5, 10), (11, 15), (16, 20), (21, 25), (26, 30)]
MODELS = {
    "plain": lambda: models.EncoderDecoder(SIZE, SIZE, 32, 128, bidirectional=True),
    "attention": lambda: models.AttentionEncoderDecoder(SIZE, SIZE, 32, 64),
    "transformer": lambda: models.TransformerEncoderDecoder(
        SIZE, SIZE, width=64, heads=4, layers=2, feedforward_size=128, dropout=0.0, norm_first=True
    ),
}


def with_eos(rows: np.ndarray) -> npseq.Tensor:
    return npseq.from_numpy(np.pad(rows, ((0, 0), (0, 1)), constant_values=EOS))


def train(model: nn.Module, steps: int, rng: np.random.Generator, unseen: set) -> None:
    optimizer = optim.Adam(model.parameters(), lr=0.005, betas=(0.9, 0.98))
    schedule = optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 100, 1 - step / steps)
    )
    for _ in range(steps):
        rows = rng.integers(FIRST, SIZE, (BATCH, rng.integers(SHORTEST, LONGEST + 1)))
        rows = rows[[row.tobytes() not in unseen for row in rows]]
        optimizer.zero_grad()
        model.loss(with_eos(rows), with_eos(rows[:, ::-1])).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()


def accuracy(model: nn.Module, rows: np.ndarray) -> float:
    written = decoding.greedy(model, with_eos(rows), max_length=2 * LONGEST)
    wanted = with_eos(rows[:, ::-1]).tolist()
    return np.mean([hypothesis.tokens == ids for hypothesis, ids in zip(written, wanted)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    draw = np.random.default_rng([args.seed, 0]).integers
    test = {n: draw(FIRST, SIZE, (50, n)) for n in range(SHORTEST, LONGEST + 1)}
    unseen = {row.tobytes() for rows in test.values() for row in rows}
    columns = ["Model", "Weights", *(f"{a} to {b}" for a, b in BANDS), "All", "CPU seconds"]
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for name in args.models:
        npseq.manual_seed(args.seed)
        model, start = MODELS[name](), time.process_time()
        train(model, args.steps, np.random.default_rng([args.seed, 1]), unseen)
        seconds = time.process_time() - start
        right = {n: accuracy(model, rows) for n, rows in test.items()}
        bands = [*BANDS, (SHORTEST, LONGEST)]
        shares = [f"{np.mean([right[n] for n in range(a, b + 1)]):.1%}" for a, b in bands]
        weights = sum(parameter.numel() for parameter in model.parameters())
        print(f"| {name} | {weights:,} |", " | ".join(shares), f"| {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
