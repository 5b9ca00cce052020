"""Time a Transformer's greedy decoding with and without its key-value cache.

The language model has 4 layers of width 128 and random weights, and starts from empty prompts.
Without the cache each step reads the whole prefix again. They take turns; a time is the median.
"""

import argparse
import statistics
import time

import npseq
from npseq import decoding, models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; one thread")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter

    npseq.manual_seed(0)
    # Untied, since an untrained model with tied weights only repeats its last token.
    model = models.TransformerLanguageModel(1000, width=128, heads=4, layers=4, tie_weights=False)
    seconds, written = {True: [], False: []}, {}
    for _ in range(args.turns):
        for use_cache in (True, False):
            model.use_cache, start = use_cache, clock()
            found = decoding.greedy(model, args.batch, max_length=args.tokens, eos=None)
            written[use_cache] = found[0]
            seconds[use_cache].append(clock() - start)

    if written[True].tokens != written[False].tokens:
        raise SystemExit("cached and uncached decoding wrote different tokens")
    gap = abs(written[True].log_probability - written[False].log_probability)
    cached, uncached = (statistics.median(seconds[use_cache]) for use_cache in (True, False))
    print(f"The same {args.tokens} tokens; their log-probabilities differ by {gap:.0e}.")
    print(f"uncached {uncached:.3f} s, cached {cached:.3f} s: {uncached / cached:.1f}x as fast")


if __name__ == "__main__":
    main()
