"""Users' text in a plot: never read as mathematics, and in a font that has its characters."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any
from unicodedata import east_asian_width

VISIBLE = str.maketrans({"\n": "↵", "\r": "↵", "\t": "→"})
LONGEST = 24  # characters of a token that are drawn
CHINESE = ("CJK SC", "Sans SC", "PingFang", "YaHei", "Hei")  # the fonts to try first


@cache
def _installed() -> list[tuple[str, str]]:
    """(family, file) of each font, with the Chinese ones and the regular weights first."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    # Matplotlib lists the fonts once and for all, so it misses any that were installed since.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    fonts = sorted(
        fontManager.ttflist,
        key=lambda f: (not any(part in f.name for part in CHINESE), f.weight != 400, f.name),
    )
    # The "Last Resort" font has a box for every character.
    return [(f.name, f.fname) for f in fonts if "lastresort" not in f.name.replace(" ", "").lower()]


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    with suppress(OSError, RuntimeError):  # a listed font may have been removed
        font = get_font(path)
        return {character for character in characters if font.get_char_index(ord(character))}
    return set()


@cache
def _hint_once() -> None:
    warnings.warn(
        "No installed font has some of the characters in this plot. For Chinese, install Noto "
        "Sans CJK (on Debian or Ubuntu: apt install fonts-noto-cjk) and restart Python.",
        stacklevel=1,
    )


def _fonts_for(texts: Iterable[str]) -> tuple[dict[str, Any], set[str]]:
    """Matplotlib's keywords for these texts, and the characters that no font can draw."""
    from matplotlib.font_manager import FontProperties, findfont

    default = FontProperties()
    families, missing = list(default.get_family()), set("".join(texts)) - {"\n"}
    missing -= _drawn_by(findfont(default), missing)
    for family, path in _installed() if missing else ():
        if found := _drawn_by(path, missing):
            families.append(family)
            if not (missing := missing - found):
                break
    if missing:
        _hint_once()
    return {"family": families, "parse_math": False, "usetex": False}, missing


def plain_text(texts: Iterable[str]) -> dict[str, Any]:
    """Keywords for `ax.set_title` and the like, with which these texts are drawn as they are."""
    return _fonts_for(texts)[0]


def drawable(texts: Iterable[object]) -> tuple[list[str], dict[str, Any]]:
    """The texts, with □ for what no font can draw, and the keywords to draw them with."""
    shown = [str(text).translate(VISIBLE) for text in texts]
    style, missing = _fonts_for(shown)
    return [text.translate(dict.fromkeys(map(ord, missing), "□")) for text in shown], style


def token_label(token: object) -> str:
    text = "␣" if token == " " else str(token)
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def columns(text: str) -> int:
    """A text's width in letters. A Chinese character takes two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)
