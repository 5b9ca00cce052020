"""The page of `npseq inspect`. A task gives a `reading` of a text, `run` puts that through the
model, `views` picks what to show, and `page` wraps it in page.html, page.css and page.js."""

from npseq.study.inspection.page import Page, inspect
from npseq.study.inspection.reading import Input, Reading, Token, Window

__all__ = ["Input", "Page", "Reading", "Token", "Window", "inspect"]
