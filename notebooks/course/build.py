"""Store the notebooks, and build the Chinese edition from them and the prose in zh/.

    python notebooks/course/build.py COMMAND [NUMBER ...]

run     execute the notebooks and store their outputs, then do as `zh` does
zh      renew the links between notebooks, and build notebooks/zh/
todo    print the passages whose translation is missing or stale
accept  mark stale translations as current, once you have revised them, and build

In a prose file, each passage follows a marker, `<!-- cell-id hash -->`, with the hash of the
English that it translates. A line `{{2}}` stands for that cell's second equation or block of code.
"""

import argparse
import copy
import hashlib
import json
import re
import sys
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1]
# The contents page says which notebooks there are, so a reader's own copy of one is left alone.
CONTENTS = (FOLDER / "00-contents.ipynb").read_text("utf-8")
NAMES = sorted({"00-contents", *re.findall(r"\]\((\d\d-[\w-]+)\.ipynb\)", CONTENTS)})
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
BLOCK = re.compile(r"^```.*?^```|\$\$.*?\$\$", re.DOTALL | re.MULTILINE)
MARKER = re.compile(r"^<!-- (\S+) ([0-9a-f]{8}) -->$", re.MULTILINE)
SOLUTION = "<details><summary>{}</summary>\n\n{{{{1}}}}\n\n</details>"

Json = dict[str, Any]


def read(name: str) -> Json:
    return json.loads((FOLDER / f"{name}.ipynb").read_text("utf-8"))


def write(path: Path, notebook: Json) -> None:
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(text + "\n", "utf-8", newline="\n")


def source(cell: Json) -> str:
    return "".join(cell["source"]).strip()


def tagged(cell: Json, tag: str) -> bool:
    return tag in cell["metadata"].get("tags", ())


def executed(name: str) -> Json:
    """The notebook after one run, without what would differ at the next."""
    import nbclient
    import nbformat

    notebook = nbformat.read(FOLDER / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=FOLDER, timeout=None, coalesce_streams=True)
    notebook.metadata = METADATA
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    return json.loads(nbformat.writes(notebook))


def linked(notebook: Json, name: str, chinese: bool = False) -> Json:
    """The notebook between two lines of links: previous, contents, next and the other edition."""
    chapter, contents = ("第 {} 章", "目录") if chinese else ("Notebook {}", "Contents")
    i, links = NAMES.index(name), []
    if i > 1:
        links.append(f"[← {chapter.format(i - 1)}]({NAMES[i - 1]}.ipynb)")
    if i > 0:
        links.append(f"[{contents}]({NAMES[0]}.ipynb)")
    if i + 1 < len(NAMES):
        links.append(f"[{chapter.format(i + 1)} →]({NAMES[i + 1]}.ipynb)")
    links.append(f"[English](../{name}.ipynb)" if chinese else f"[中文版](zh/{name}.ipynb)")
    line = {"cell_type": "markdown", "metadata": {"tags": ["navigation"]}}
    top, end = (
        {**line, "id": f"links-{at}", "source": [" · ".join(links)]} for at in ("top", "end")
    )
    cells = [cell for cell in notebook["cells"] if not tagged(cell, "navigation")]
    return {**notebook, "cells": [top, *cells, end]}


def prose_file(name: str) -> Path:
    return FOLDER / "course" / "zh" / f"{name}.md"


def prose(name: str) -> dict[str, str]:
    """The Chinese passages, by the hash of their English."""
    path = prose_file(name)
    parts = MARKER.split(path.read_text("utf-8") if path.exists() else "")
    return {key: text.strip() for key, text in zip(parts[2::3], parts[3::3])}


def digest(cell: Json) -> str:
    return hashlib.sha256(source(cell).encode()).hexdigest()[:8]


def outline(cell: Json) -> str:
    """A cell's words, with {{1}}, {{2}} ... in place of its equations and code."""
    numbers = iter(range(1, 1000))
    return BLOCK.sub(lambda _: f"{{{{{next(numbers)}}}}}", source(cell))


def is_bare_solution(cell: Json) -> bool:
    return outline(cell).split() == SOLUTION.format("Solution").split()


def passages(notebook: Json) -> list[Json]:
    """The cells that need a translation."""
    texts = [cell for cell in notebook["cells"] if cell["cell_type"] == "markdown"]
    return [cell for cell in texts if not tagged(cell, "navigation") and not is_bare_solution(cell)]


def untranslated(name: str) -> list[Json]:
    chinese = prose(name)
    return [cell for cell in passages(read(name)) if not chinese.get(digest(cell))]


def filled(passage: str, cell: Json) -> str:
    """A Chinese passage with the English cell's equations and code put back."""
    blocks = BLOCK.findall(source(cell))
    places = re.compile(r"^( *)\{\{(\d+)\}\}$", re.MULTILINE)
    carried = {int(number) for _, number in places.findall(passage)}
    left = set(range(1, len(blocks) + 1)) - carried
    if max(carried, default=0) > len(blocks) or len(left) != len(BLOCK.findall(passage)):
        sys.exit(f"The passage {cell['id']} must hold the {len(blocks)} blocks of its English.")
    return places.sub(lambda place: place[1] + blocks[int(place[2]) - 1], passage)


def chinese_edition(name: str) -> Json:
    notebook, chinese = copy.deepcopy(read(name)), prose(name)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown" and not tagged(cell, "navigation"):
            text = SOLUTION.format("参考答案") if is_bare_solution(cell) else chinese[digest(cell)]
            cell["source"] = filled(text, cell).splitlines(keepends=True)
        elif tagged(cell, "exercise"):
            for output in cell["outputs"]:  # as the check says it when it runs in zh/
                if "text" in output:
                    output["text"] = [
                        line.replace("Not solved yet.", "还没有作答。") for line in output["text"]
                    ]
    return linked(notebook, name, chinese=True)


def accept(name: str) -> None:
    cells = passages(read(name))
    hashes = {cell["id"]: digest(cell) for cell in cells}

    def renewed(marker: re.Match[str]) -> str:
        is_current = marker[2] in hashes.values()
        return (
            marker[0] if is_current else f"<!-- {marker[1]} {hashes.get(marker[1], marker[2])} -->"
        )

    text = MARKER.sub(renewed, prose_file(name).read_text("utf-8"))
    prose_file(name).write_text(text, "utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["run", "zh", "todo", "accept"])
    parser.add_argument("numbers", nargs="*", type=int, help="the notebooks; by default, all")
    arguments = parser.parse_args()
    if unknown := set(arguments.numbers) - set(range(len(NAMES))):
        parser.error(f"there is no notebook {min(unknown)}")
    for name in [NAMES[i] for i in arguments.numbers] or NAMES:
        if arguments.command == "todo":
            for cell in untranslated(name):
                print(f"<!-- {cell['id']} {digest(cell)} -->\n{outline(cell)}\n")
            continue
        if arguments.command == "accept":
            accept(name)
        notebook = executed(name) if arguments.command == "run" else read(name)
        write(FOLDER / f"{name}.ipynb", linked(notebook, name))
        if missing := untranslated(name):
            print(
                f"{name}: zh is not built; `todo` prints the {len(missing)} passages to translate"
            )
        else:
            write(FOLDER / "zh" / f"{name}.ipynb", chinese_edition(name))


if __name__ == "__main__":
    main()
