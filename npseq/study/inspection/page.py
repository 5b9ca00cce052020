"""One file that holds the page, its style, its script and its data."""

import base64
import hashlib
import html
import json
import re
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from npseq.decoding import evaluating
from npseq.errors import InputError
from npseq.study.inspection import views
from npseq.study.inspection.reading import MOST_CHARACTERS, Reader, check_length
from npseq.study.inspection.run import Run


class Page:
    """A notebook shows it, and `save` writes it. `html` is the whole page.

    `trace` is the trace behind it, and `tokens[part]` lines up with the steps of that part.
    """

    def __init__(self, text: str, run: Run) -> None:
        texts = {name: [token.text for token in t] for name, t in views.texts(run).items()}
        self.trace = run.trace
        self.tokens = {path: texts[views.text_of(run, path)] for path in run.trace.parts}
        self.answer = texts["output"][-1] if run.reading.answer is None else run.reading.answer
        page, style, script = (
            files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
            for kind in ("html", "css", "js")
        )
        self.html = Template(page).substitute(
            title=html.escape(text[:60]),
            text=html.escape(text),
            answer=html.escape(self.answer),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            # Without a "<", no text can end the element that holds the data.
            data=json.dumps(views.everything(run), allow_nan=False).replace("<", "\\u003c"),
        )

    def save(self, path: str | PathLike[str]) -> None:
        if Path(path).suffix.lower() not in (".html", ".htm"):  # and so never a model or its data
            raise InputError(f"inspect: the page's name must end in .html, got {path}")
        Path(path).write_text(self.html, "utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart.
        frame = 'title="npseq inspect" style="width: 100%; height: 40em; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"<page for the answer {self.answer!r}; .save('page.html') writes it>"


def inspect(model: Reader, text: str) -> Page:
    """What a model from `tasks.train` or `tasks.load` answers to a text, and what it looked at."""
    if not isinstance(model, Reader):
        raise InputError(
            f"inspect: expected a model from tasks.train or tasks.load, got {type(model).__name__}."
            " For a module of your own, use study.trace"
        )
    if not isinstance(text, str):
        raise TypeError(f"inspect: expected one text as a str, got {type(text).__name__}")
    check_length(len(text), MOST_CHARACTERS, "characters")
    if re.search("[\ud800-\udfff]", text):  # what Python makes of bytes that it could not decode
        raise InputError("inspect: the text holds bytes that are not in the terminal's encoding")
    reading = model.reading(text)
    with evaluating(reading.model):
        return Page(text, Run(reading))
