"""Every notebook runs, its checks accept only the solutions, and its translation is current.

The wrong answers are in wrong/, a file to a notebook. Each has a heading that starts with its
exercise's number, perhaps a line `Says:` with words of the verdict, and a block of code.
"""

import json
import re
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import course_data

FOLDER = Path(__file__).parents[2] / "notebooks"
build = SimpleNamespace(**runpy.run_path(str(FOLDER / "course" / "build.py")))
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
CALL = re.compile(r'^course\.check\(\s*"(\d+\.\d+)".*', re.DOTALL | re.MULTILINE)
each_notebook = pytest.mark.parametrize("name", build.NAMES)
each_chapter = pytest.mark.parametrize("name", build.NAMES[1:])


def printed(cell):
    return "".join("".join(output.get("text", "")) for output in cell["outputs"]).strip()


def wrong_answers(name, exercise):
    """The code of each, and what its verdict must say."""
    path = Path(__file__).parent / "wrong" / f"{name}.md"
    parts = re.split(r"^## ", path.read_text("utf-8"), flags=re.MULTILINE)
    return [
        (CODE.search(part)[1], re.findall(r"^Says: (.*)", part, re.MULTILINE))
        for part in parts[1:]
        if part.split()[0].rstrip(":") == exercise
    ]


@each_chapter
def test_it_is_stored_small_with_the_outputs_of_one_clean_run(name):
    code = [cell for cell in build.read(name)["cells"] if cell["cell_type"] == "code"]
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert (FOLDER / f"{name}.ipynb").stat().st_size < 400_000


@each_chapter
def test_its_outputs_show_before_it_is_trusted(name):
    for cell in build.read(name)["cells"]:
        for data in [output.get("data", {}) for output in cell.get("outputs", ())]:
            assert "image/svg+xml" not in data or "image/png" in data, cell["id"]
            assert not re.search("<svg|<script|<iframe", "".join(data.get("text/html", "")))


@each_chapter
def test_each_exercise_has_its_check_a_solution_and_two_wrong_answers(name):
    cells = build.read(name)["cells"]
    stubs = [cell for cell in cells if build.tagged(cell, "exercise")]
    assert len(stubs) == sum(build.tagged(cell, "solution") for cell in cells) > 0
    for number, stub in enumerate(stubs, 1):
        exercise = CALL.search(build.source(stub))[1]
        assert exercise == f"{int(name[:2])}.{number}"
        assert len(wrong_answers(name, exercise)) >= 2, exercise


@each_notebook
def test_the_chinese_edition_is_current(name):
    english = build.read(name)
    stale = [cell["id"] for cell in build.untranslated(name)]
    assert not stale, f"translate what `build.py todo {int(name[:2])}` prints"
    unused = set(build.prose(name)) - set(map(build.digest, build.passages(english)))
    assert not unused, "these passages translate nothing"
    built = json.loads((FOLDER / "zh" / f"{name}.ipynb").read_text("utf-8"))
    is_built = built == build.chinese_edition(name) and english == build.linked(english, name)
    assert is_built, f"run `build.py zh {int(name[:2])}`"


@each_notebook
def test_its_links_lead_to_notebooks(name):
    texts = [*map(build.outline, build.passages(build.read(name))), *build.prose(name).values()]
    for text in texts:
        for target in re.findall(r"\]\(([^)#]+)", re.sub(r"\$.*?\$|`.*?`", "", text)):
            assert target.startswith("https://") or target.removesuffix(".ipynb") in build.NAMES


@pytest.mark.slow
@each_chapter
def test_it_runs_and_its_exercises_check(name, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", 4)
    stubs, solved, wrong = [], [], []
    # The answers run last, so the stubs meet what a reader's first "Run all" gives them.
    for cell in list(notebook.cells):
        if build.tagged(cell, "exercise"):
            stubs.append(cell)
        elif build.tagged(cell, "solution"):
            call = CALL.search(stubs[-1].source)
            for code, says in wrong_answers(name, call[1]):
                notebook.cells.append(nbformat.v4.new_code_cell(f"{code}\n{call[0]}"))
                wrong.append((notebook.cells[-1], says))
            notebook.cells.append(
                nbformat.v4.new_code_cell(f"{CODE.search(cell.source)[1]}\n{call[0]}")
            )
            solved.append(notebook.cells[-1])
    folder = shutil.copytree(FOLDER, tmp_path / "notebooks", ignore=shutil.ignore_patterns("data"))
    course_data.provide(notebook, folder)
    nbclient.execute(notebook, cwd=folder, timeout=1200)

    assert len(stubs) == len(solved) > 0
    for stub, answer in zip(stubs, solved):
        assert re.search("Not solved yet|Not right yet", printed(stub)), stub.source
        assert printed(answer).endswith("Correct."), f"{printed(answer)}\n{answer.source}"
    for answer, says in wrong:
        print(printed(answer))  # `pytest -s` shows what a learner would be told
        for words in ["Not right yet", *says]:
            assert words in printed(answer), f"{printed(answer)}\n{answer.source}"
