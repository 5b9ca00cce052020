"""What the programs beside this file share: a toy language, and their command line."""

import argparse
import random

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=50)
parser.add_argument("--dropout", type=float, default=0.1)
parser.add_argument("--double", action="store_true", help="train in float64")
parser.add_argument("--load", help="start from these weights")
parser.add_argument("--save", help="write the trained weights here")

NOUNS = ["cat", "dog", "bird", "fox"]
VERBS = ["sees", "chases", "likes"]
WORDS = ["<pad>", "<sos>", "<eos>", "the", "old", *NOUNS, *VERBS]
PAD, SOS, EOS = range(3)


def sentences(count):
    """Sentences of 5 to 7 word ids, the same ones on every run."""
    rng = random.Random(0)

    def phrase():
        return ["the"] + ["old"] * rng.randrange(2) + [rng.choice(NOUNS)]

    texts = [[*phrase(), rng.choice(VERBS), *phrase()] for _ in range(count)]
    return [[WORDS.index(word) for word in text] for text in texts]


def prepare(model, args):
    if args.double:
        model.double()
    if args.load:
        model.load_state_dict(torch.load(args.load, map_location="cpu"))


def finish(model, args):
    if args.save:
        torch.save(model.state_dict(), args.save)
