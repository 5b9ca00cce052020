"""Time GPT-2 and BERT beside `transformers`, and print a Markdown table.  Needs Linux and PyTorch.

Each case has a fresh process for each library, with default thread settings, and the two take
turns. A time is the median over the turns, and a ratio is the median over pairs of turns. The
models are downloaded first; both libraries then read them from the cache, offline.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

GPT2, BERT = "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2"
PROMPT, TOKENS = "The history of the alphabet begins", 50
SIDES = ("transformers", "npseq")
Work = Callable[[], object]


def writing(side: str, tokens: int) -> Work:
    """Greedy decoding with the cache, of exactly this many tokens."""
    if side == "npseq":
        from npseq import decoding, models

        gpt = models.GPT2.from_pretrained(f"hf://{GPT2}")
        prompt = [gpt.tokenizer.encode(PROMPT).ids]
        return lambda: decoding.greedy(gpt, prompt, max_length=tokens, eos=None)
    from transformers import AutoTokenizer, GPT2LMHeadModel

    model = GPT2LMHeadModel.from_pretrained(GPT2)
    given = AutoTokenizer.from_pretrained(GPT2)(PROMPT, return_tensors="pt")
    return lambda: model.generate(
        **given, max_new_tokens=tokens, do_sample=False, eos_token_id=None
    )


def fine_tuning(side: str, name: str, batch: int, time: int, frozen: bool = False) -> Work:
    """A step of AdamW with dropout, on rows of which up to a quarter is padding. BERT gets a head
    on the mean of its tokens. `frozen` leaves the word embedding as it is."""
    if side == "npseq":
        import npseq as torch
        from npseq import models

        model = read = models.from_pretrained(f"hf://{name}")
        embedding = model.embedding
    else:
        import torch
        from transformers import BertModel, GPT2LMHeadModel

        model = (GPT2LMHeadModel if name == GPT2 else BertModel).from_pretrained(name)
        embedding = model.get_input_embeddings()
        read = lambda ids, mask: model(ids, attention_mask=mask, use_cache=False)[0]

    torch.manual_seed(0)
    ids, labels = torch.randint(1000, 30000, (batch, time)), torch.randint(0, 2, (batch,))
    mask = torch.arange(time) < torch.linspace(0.75 * time, time, batch).unsqueeze(1)
    following = ids.masked_fill(~mask, -100).roll(-1, 1)
    following[:, -1] = -100
    head = torch.nn.Linear(embedding.embedding_dim, 2)
    embedding.requires_grad_(not frozen)
    trained = [p for p in (*model.train().parameters(), *head.parameters()) if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-5)

    def step() -> None:
        y = read(ids, mask)
        if name == GPT2:
            loss = torch.nn.functional.cross_entropy(y.flatten(0, 1), following.flatten())
        else:
            mean = (y * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
            loss = torch.nn.functional.cross_entropy(head(mean), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


CASES: dict[str, Callable[[str], Work]] = {
    "first-token": partial(writing, tokens=1),
    "writing": partial(writing, tokens=TOKENS),
    "bert-32x32": partial(fine_tuning, name=BERT, batch=32, time=32),
    "bert-32x32-frozen": partial(fine_tuning, name=BERT, batch=32, time=32, frozen=True),
    "bert-16x128": partial(fine_tuning, name=BERT, batch=16, time=128),
    "gpt2-4x128": partial(fine_tuning, name=GPT2, batch=4, time=128),
}


def serve(case: str, side: str) -> None:
    """Do the work once for each line of input, and answer with the peak memory in kB."""
    work = CASES[case](side)
    for _ in sys.stdin:
        work()
        print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], flush=True)


def start(case: str, side: str) -> subprocess.Popen[str]:
    quiet = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    command = [sys.executable, __file__, "--serve", side, case]
    environment = os.environ | quiet | {"HF_HUB_OFFLINE": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def turn(process: subprocess.Popen[str]) -> tuple[float, float]:
    """Seconds, and the peak so far in MB."""
    began = time.perf_counter()
    print(file=process.stdin, flush=True)
    peak = int(process.stdout.readline()) * 1024 / 1e6
    seconds = time.perf_counter() - began
    time.sleep(0.15)  # until its idle threads have stopped spinning
    return seconds, peak


def from_the_start(case: str, side: str) -> tuple[float, float]:
    with start(case, side) as process:
        return turn(process)


def measure(case: str, turns: int) -> list[list[tuple[float, float]]]:
    if case == "first-token":
        return [[from_the_start(case, side) for side in SIDES] for _ in range(turns)]
    with ExitStack() as stack:
        processes = [stack.enter_context(start(case, side)) for side in SIDES]
        return [[turn(process) for process in processes] for _ in range(2 + turns)][2:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--serve", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.cases[0], arguments.serve)

    from npseq import models

    for name in (GPT2, BERT):
        weights = sum(
            p.numpy(force=True).nbytes for p in models.from_pretrained(f"hf://{name}").parameters()
        )
        print(f"{name}: {weights / 1e6:.0f} MB of weights")
    print("\n| Case | transformers | npseq | Speed | Peak, transformers | Peak, npseq |")
    print("| --- | --- | --- | --- | --- | --- |")
    for case in arguments.cases:
        pairs = measure(case, arguments.turns)
        ratio = statistics.median(theirs[0] / ours[0] for theirs, ours in pairs)
        times = [f"{statistics.median(s for s, _ in side):.2f} s" for side in zip(*pairs)]
        peaks = [f"{max(peak for _, peak in side):.0f} MB" for side in zip(*pairs)]
        print("|", " | ".join([case, *times, f"{ratio:.2f}×", *peaks]), "|", flush=True)


if __name__ == "__main__":
    main()
