"""Every notebook runs, each exercise's check rejects its stub, and accepts its folded solution."""

import json
import re
import shutil
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
CHECK = "@course.check"
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


def tagged(cell, tag):
    return tag in cell["metadata"].get("tags", ())


def printed(cell):
    return "".join("".join(output.get("text", "")) for output in cell["outputs"]).strip()


@each_notebook
def test_it_is_stored_small_with_the_outputs_of_one_clean_run(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert "摘要" in "".join(cells[0]["source"])
    assert path.stat().st_size < 400_000


@pytest.mark.slow
@each_notebook
def test_it_runs_and_its_exercises_check(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, 4)
    cells, stubs, solved = [], [], []
    for cell in notebook.cells:
        cells.append(cell)
        if tagged(cell, "exercise"):
            stubs.append(cell)
        elif tagged(cell, "solution"):
            solution = re.search(r"```python\n(.*?)```", cell.source, re.DOTALL)[1]
            check = CHECK + stubs[-1].source.split(CHECK, 1)[1]
            solved.append(nbformat.v4.new_code_cell(f"{solution}\n{check}"))
    # The solutions run last, so the stubs meet what a reader's first "Run all" gives them.
    notebook.cells = cells + solved
    folder = shutil.copytree(FOLDER, tmp_path / "notebooks")
    nbclient.execute(notebook, cwd=folder, timeout=600)

    assert len(stubs) == len(solved) > 0
    for stub, answer in zip(stubs, solved):
        assert re.search("Not solved yet|Not right yet", printed(stub)), stub.source
        assert "Correct." not in printed(stub), stub.source
        assert printed(answer).endswith("Correct."), f"{printed(answer)}\n{answer.source}"
        assert "Not right yet" not in printed(answer), answer.source
