"""Data for the two notebooks that fetch some, so that their tests need no way to GitHub."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
ORIGINALS = ROOT.parent / "shared" / "data" / "original"
CHOICE = re.compile(r'^(TEXT|LABELLED) = "(\w+)"', re.MULTILINE)


def provide(notebook, folder):
    """Put the published files where the notebook in `folder` will look for them. Without those,
    make it read a file of the reader's own, which is made of the project's manual."""
    for cell in notebook.cells:
        if cell.cell_type == "code" and (choice := CHOICE.search(cell.source)):
            variable, name = choice.groups()
            if (ORIGINALS / name).is_dir():
                target = folder / "data" / "original" / name
                target.mkdir(parents=True)
                for path in (ORIGINALS / name).iterdir():
                    shutil.copyfile(path, target / path.name)
            else:
                own = _running_text(folder) if variable == "TEXT" else _labelled_lines(folder)
                cell.source = cell.source.replace(choice[0], f"{variable} = {own.name!r}")


def _pages():
    return {path.stem: path.read_text("utf-8") for path in sorted(ROOT.glob("docs/*.md"))}


def _running_text(folder):
    path = folder / "manual.txt"
    path.write_text("".join(_pages().values())[:100_000], "utf-8")
    return path


def _labelled_lines(folder):
    """The first words of some lines, each labelled with its page."""
    rows = [
        f"{page}\t{' '.join(words[:8])}\n"
        for page, text in _pages().items()
        for line in text.splitlines()[:100]
        if len(words := re.findall("[a-zA-Z]+", line)) >= 8
    ]
    path = folder / "manual.tsv"
    path.write_text("label\ttext\n" + "".join(rows), "utf-8")
    return path
