"""The README and the manual: every example runs, every link leads somewhere, no name is missing."""

import importlib
import inspect
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import npseq

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
MODULES = """npseq npseq.autograd npseq.cuda npseq.nn npseq.nn.functional npseq.nn.init
    npseq.nn.utils npseq.nn.utils.rnn npseq.optim npseq.optim.lr_scheduler npseq.utils.data
    npseq.text npseq.models npseq.decoding npseq.tasks npseq.study npseq.testing"""
PLUMBING = {"Sample", "timeline_of"}  # a type variable, and a helper of the recurrent layers


def program_of(page):
    """The page's Python blocks as one program, each on the lines that it has in the page."""
    text, program = page.read_text("utf-8"), ""
    for block in BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n"))
        program += textwrap.dedent(block[2])
    return program


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(program_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(program_of(page), "utf-8")
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, timeout=600
    )
    if missing := re.search(rb"No module named '(torch|matplotlib)'", done.stderr):
        pytest.skip(f"needs {missing[1].decode()}")
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_names(module):
    """What a package exports, or what a plain module defines."""
    if hasattr(module, "__all__"):
        return {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    members = {k: v for k, v in vars(module).items() if k[0] != "_" and not inspect.ismodule(v)}
    is_package = hasattr(module, "__path__")
    owner = "npseq" if is_package else module.__name__
    constants = {k for k, v in members.items() if is_package and type(v) in (int, float, dict)}
    own = {k for k, v in members.items() if getattr(v, "__module__", "").startswith(owner)}
    return (own | constants) - PLUMBING


def listed_under(heading):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    section = re.split(r"\n#+ ", re.split(rf"\n#+ {re.escape(heading)}\n", reference)[1])[0]
    return set(re.findall(r"`(\w+)[`(]", section))


@pytest.mark.parametrize("name", MODULES.split())
def test_the_reference_lists_every_public_name(name):
    module = importlib.import_module(name)
    assert public_names(module) - listed_under(name) == set()


@pytest.mark.parametrize("kind", [npseq.Tensor, npseq.nn.Module])
def test_the_reference_lists_every_method(kind):
    listed = listed_under(kind.__name__) | (
        listed_under("npseq") if kind is npseq.Tensor else set()
    )
    assert {name for name in dir(kind) if name[0] != "_"} - listed == set()
