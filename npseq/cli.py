"""The `npseq` command. This file parses arguments; each command imports what it runs."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import npseq

Options = dict[str, Any]


def main(argv: Sequence[str] | None = None) -> int:
    args = list(sys.argv[1:] if argv is None else argv)
    if len(args) > 1 and args[0] == "run" and not args[1].startswith("-"):
        # The arguments, the exceptions and the exit status all belong to the script.
        from npseq.runner import run

        return run(args[1], args[2:])

    options = vars(_parser().parse_args(args))
    try:
        status = options.pop("command")(**options) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt as stop:
        print(f"npseq: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        message = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print("npseq:", *message.splitlines(), file=sys.stderr)
        return 1


def _train(**options: Any) -> None:
    from npseq.tasks import train

    train(**options)


def _evaluate(model: str, as_json: bool = False, **options: Any) -> None:
    from npseq.tasks import load

    scores = load(model).evaluate(**options)
    lines = (f"{name} {value:.4f}" for name, value in scores.items())
    print(json.dumps(scores) if as_json else "\n".join(lines))


def _predict(model: str, **options: Any) -> None:
    from npseq.tasks import load

    for answers in load(model).predict_file(**options):
        print(*answers, sep="\n", flush=True)


def _sample(model: str, **options: Any) -> None:
    from npseq.tasks import load

    print(*load(model).sample(**options), sep="\n")


def _data(name: str, **options: Any) -> None:
    from npseq.text.datasets import credit, fetch

    print(*fetch(name, **options), credit(name), sep="\n")


def _demo() -> None:
    from npseq.tasks import demo

    demo.main()


def _gradcheck(names: Sequence[str] = ()) -> int:
    from npseq.testing import report

    return report.main(list(names))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npseq", description="Sequence models in NumPy.")
    parser.add_argument("--version", action="version", version=f"npseq {npseq.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, function: Callable | None, about: str) -> argparse.ArgumentParser:
        # An option that is not given is left out, so that the library's default is the only one.
        sub = commands.add_parser(
            name, help=about, description=about, argument_default=argparse.SUPPRESS
        )
        sub.set_defaults(command=function)
        return sub

    command("demo", _demo, "train a small model and show what it has learnt")

    add = command("run", None, "run a PyTorch script on npseq").add_argument
    add("script", metavar="SCRIPT")
    add("args", metavar="ARGS", nargs=argparse.REMAINDER, help="passed on to the script")

    add = command("gradcheck", _gradcheck, "check derivatives by finite differences").add_argument
    add("names", metavar="NAME", nargs="*", default=[], help="what to check (default: everything)")

    add = command("data", _data, "fetch a public data set").add_argument
    add("name", metavar="NAME", help="mr, trec, csl, wikigold, shakespeare, multi30k or jsb")
    add("folder", metavar="DIR", help="receives NAME/ and original/NAME/")
    add("--server", metavar="URL", help="a mirror that serves /OWNER/REPOSITORY/COMMIT/PATH")
    return parser
