"""The builder notices a changed passage, and takes a revised translation."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "notebooks"
NAME = "13-your-own-cell"


def test_a_changed_passage_is_stale_until_it_is_accepted(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "notebooks", ignore=shutil.ignore_patterns("data"))
    english, built = folder / f"{NAME}.ipynb", folder / "zh" / f"{NAME}.ipynb"

    def build(command):
        script = [sys.executable, "-X", "utf8", folder / "course" / "build.py", command, "13"]
        return subprocess.run(script, capture_output=True, encoding="utf-8")

    def replace(path, old, new):
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def code(path):
        cells = json.loads(path.read_text("utf-8"))["cells"]
        return [cell["source"] for cell in cells if cell["cell_type"] == "code"]

    assert build("todo").stdout == ""
    replace(english, "t\\\\rangle} = 0.75", "t\\\\rangle} = 0.875")  # in an equation
    assert build("todo").stdout.count("<!--") == 1
    assert "not built" in build("zh").stdout and "= 0.875" not in built.read_text("utf-8")

    build("accept")
    assert build("todo").stdout == "" and "= 0.875" in built.read_text("utf-8")
    assert code(built) == code(english)

    replace(folder / "course" / "zh" / f"{NAME}.md", "{{2}}", "")
    assert "must hold the 2 blocks" in build("zh").stderr
