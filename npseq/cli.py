"""The `npseq` command. This file parses arguments; each command imports what it runs."""

import argparse
import io
import json
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import npseq

_MODEL = "a model file, or a pretrained network as hf://OWNER/NAME or a folder"


def main(argv: Sequence[str] | None = None) -> int:
    args = list(sys.argv[1:] if argv is None else argv)
    if len(args) > 1 and args[0] == "run" and not args[1].startswith("-"):
        # The arguments, the exceptions and the exit status all belong to the script.
        from npseq.runner import run

        return run(args[1], args[2:])

    parser, commands = _parsers()
    if args[:1] == ["predict"]:  # plain parsing would miss an optional FILE that follows an option
        options = vars(commands["predict"].parse_intermixed_args(args[1:]))
    else:
        options = vars(parser.parse_args(args))
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # whatever the locale
    from npseq.text import DataWarning

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: _complain(str(message))
            status = options.pop("command")(**options) or 0
        print(end="", flush=True)  # does nothing if there is no standard output
        return status
    except KeyboardInterrupt as stop:
        _complain(str(stop) or "interrupted")
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        message = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        if numbers := getattr(error, "options", None):  # of the columns of a table with no header
            command = shlex.join(["npseq", *args, *numbers])
            message = message.removesuffix(shlex.join(numbers)) + command
            message += ". For plain text, add --lines" * (args[0] == "predict")
        _complain(message)
        return 1


def _complain(message: str) -> None:
    from npseq.tasks.progress import say

    say(" ".join(["npseq:", *message.splitlines()]))


def _train(**options: Any) -> None:
    from npseq.tasks import train

    train(**options)


def _evaluate(model: str, as_json: bool = False, **options: Any) -> None:
    from npseq.tasks import load

    report = load(model).report(**options)
    print(json.dumps(report.as_json()) if as_json else report)


def _predict(model: str, **options: Any) -> None:
    from npseq.tasks import load

    for answers in load(model).predict_file(**options):
        for answer in answers:
            if isinstance(answer, list):
                answer = "\t".join(f"{choice}\t{score:.4f}" for choice, score in answer)
            print(answer)
        sys.stdout.flush()


def _sample(model: str, **options: Any) -> None:
    from npseq.tasks import load

    load(model).sample(**options, write=lambda text: print(text, end="", flush=True))


def _inspect(model: str, text: str, out: str) -> None:
    from npseq.study import inspect
    from npseq.tasks import load

    inspect(load(model), text).save(out)


def _data(name: str, **options: str) -> None:
    from npseq.text.datasets import credit, fetch

    print(*fetch(name, **options), credit(name), sep="\n")


def _demo() -> None:
    from npseq.tasks import demo

    demo.main()


def _gradcheck(names: Sequence[str] = ()) -> int:
    from npseq.testing import report

    return report.main(list(names))


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The whole command line, and each command alone."""
    parser = argparse.ArgumentParser(prog="npseq", description="Sequence models in NumPy.")
    parser.add_argument("--version", action="version", version=f"npseq {npseq.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, function: Callable[..., int | None] | None, about: str
    ) -> argparse.ArgumentParser:
        # An option that is not given is left out, so that the library's default is the only one.
        sub = commands.add_parser(
            name, help=about, description=about, argument_default=argparse.SUPPRESS
        )
        sub.set_defaults(command=function)
        return sub

    command("demo", _demo, "train four small models, and check their gradients")

    add = command("run", None, "run a PyTorch script on npseq").add_argument
    add("script", metavar="SCRIPT")
    add("args", metavar="ARGS", nargs=argparse.REMAINDER, help="passed on to the script")

    add = command("gradcheck", _gradcheck, "check derivatives by finite differences").add_argument
    add("names", metavar="NAME", nargs="*", default=[], help="what to check (default: everything)")

    sub = command("train", _train, "train a model on a file")
    sub.epilog = "Each task has its own defaults, and prints the settings that it uses."
    add = sub.add_argument
    add("task", choices=["classify", "tag", "lm", "translate"])
    add("file", metavar="FILE", help="a table (classify, translate), CoNLL (tag) or text (lm)")
    add("--out", metavar="MODEL", required=True, help="the model file to write")
    add(
        "--pretrained",
        metavar="FROM",
        help="start from a BERT (classify, tag) or a GPT-2 (lm), as hf://OWNER/NAME or a folder, "
        "or from a model file of the same task",
    )
    add("--valid", metavar="FILE", help="validation data (default: a part of FILE)")
    add("--valid-target", metavar="FILE", help="translate: the translations of --valid's lines")
    add("--minutes", type=float, help="train for at most this long")
    add("--epochs", type=int, help="train for this many passes, repeatably")
    add("--seed", type=int)
    add("--resume", action="store_true", help="go on from MODEL.checkpoint, or from MODEL")
    add("--plot", metavar="FILE", help="draw the learning curves (.png, .svg or .pdf)")
    add("--quiet", action="store_true", help="print no progress")
    _add_example_options(sub)
    _add_settings(sub)

    sub = command("evaluate", _evaluate, "score a model on a file like its training file")
    sub.add_argument("model", metavar="MODEL", help=_MODEL)
    sub.add_argument("file", metavar="FILE")
    sub.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")
    sub.add_argument("--beam", type=int, help="beam width for translation (default: 5)")
    _add_example_options(sub)

    sub = command(
        "predict", _predict, "answer each line of text, or record of a table, with a line"
    )
    add = sub.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("file", metavar="FILE", nargs="?", default="-", help="default: standard input")
    add("--top", type=int, metavar="K", help="the K best labels or translations, with their scores")
    add("--beam", type=int, help="beam width for translation (default: 5)")
    add = _add_file_options(sub)
    add(
        "--text-column",
        "--source-column",
        metavar="NAME",
        help="or its number (default: the model's)",
    )
    add("--lines", action="store_true", help="FILE is plain text, even if it looks like a table")

    add = command("sample", _sample, "draw text from a language model").add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--prompt", help="the text to go on from")
    add("--length", type=int, help="new tokens at most (default: 300)")
    add("--count", type=int, help="how many samples (default: 1)")
    add("--temperature", type=float, help="below 1 is tamer, above 1 wilder (default: 1)")
    add("--top-k", type=int, help="draw among this many likeliest tokens")
    add("--top-p", type=float, help="draw among the likeliest tokens that sum to this")
    add("--seed", type=int, help="default: other text each time")

    add = command("inspect", _inspect, "write a page of what a model looks at").add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("text", metavar="TEXT", help="of 400 tokens at most")
    add("--out", metavar="PAGE", required=True, help="the .html file to write; it works offline")

    add = command("data", _data, "fetch a public data set").add_argument
    add("name", metavar="NAME", help="mr, trec, csl, wikigold, shakespeare, multi30k, tatoeba, jsb")
    add("folder", metavar="DIR", help="receives NAME/ and original/NAME/")
    add("--server", metavar="URL", help="a mirror that serves /OWNER/REPOSITORY/COMMIT/PATH")
    return parser, commands.choices


def _add_file_options(parser: argparse.ArgumentParser) -> Callable[..., argparse.Action]:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", help="such as gbk or cp1252 (default: utf-8)")
    add(
        "--quoted",
        action=argparse.BooleanOptionalAction,
        help="whether quotation marks enclose a table's cells (default: decided from the file)",
    )
    add("--skip-bad-rows", action="store_true", help="list them and go on, instead of stopping")
    return add


def _add_example_options(parser: argparse.ArgumentParser) -> None:
    add = _add_file_options(parser)
    add("--target", metavar="FILE", help="translate: the translations of FILE's lines")
    for column in ("label", "text", "source", "target"):
        add(f"--{column}-column", metavar="NAME", help=f"or its number from 1 (default: {column})")
    add("--word-column", type=int, metavar="N", help="tag: default: the first, or CoNLL-U's FORM")
    add("--tag-column", type=int, metavar="N", help="tag: default: the last, or CoNLL-U's UPOS")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tokens").add_argument
    add("--lines", action="store_true", help="lm: each line is an item, not part of a running text")
    add(
        "--tokens",
        help="chinese (words, and single Chinese characters), words, subwords or characters",
    )
    add("--lower", action=argparse.BooleanOptionalAction, help="lower the letter case")
    add("--min-count", type=int, metavar="N", help="rarer tokens become <unk>")
    add("--vocabulary-size", type=int, metavar="N", help="keep this many tokens at most")

    cells = "rnn, gru, full-gru, simple-gru, lstm, peephole"
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        help="classify: cnn, bilstm or a cell; tag: bilstm or a cell; lm: a cell or transformer; "
        "translate: attention, attention-before, local-monotonic, local-predicted, hard, "
        f"context-last, context-transform, context-all or transformer. The cells are {cells}",
    )
    add("--cell", help="translate: the cell of the encoder and decoder")
    add("--score", help="translate: how attention scores: general, dot or additive")
    add("--bidirectional", action=argparse.BooleanOptionalAction)
    add("--embedding", type=int, metavar="N", help="the width of a token's vector")
    add("--hidden", type=int, metavar="N", help="units, filters of each height, or model width")
    add("--layers", type=int, metavar="N")
    add("--heads", type=int, metavar="N", help="transformer: attention heads")
    add("--window", type=int, metavar="N", help="lm: tokens of running text to an example")

    add = parser.add_argument_group("learning").add_argument
    add("--batch-size", type=int, metavar="N", help="examples of the usual length to a step")
    add("--lr", type=float, help="the peak learning rate")
    add("--weight-decay", type=float, metavar="X")
    add("--clip", type=float, metavar="X", help="the largest gradient norm")
    add("--dropout", type=float, metavar="P")
    add("--word-dropout", type=float, metavar="A", help="hide a word seen n times: A / (A + n)")
    add(
        "--adversarial",
        type=float,
        metavar="E",
        help="classify, tag: move a text's word vectors the worst way, by E times their length",
    )
    add("--label-smoothing", type=float, metavar="P")
