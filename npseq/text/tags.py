"""Tags that mark spans: IO, BIO, BIOES, BMES and BILOU, with kinds (B-PER) or bare (B)."""

import re
from collections.abc import Iterable, Sequence

Span = tuple[str, int, int]  # kind, start, stop
Scheme = dict[str, tuple[str, str]]  # tag: its place in a span (B, I, E, S or O), and its kind

# Middle, Last and Unit are other words for Inside, End and Single.
_PLACES = dict(zip("BIESMLU", "BIESIES"))
_FORMS = (
    re.compile(r"(?P<place>[BIESMLU])(?:[-_](?P<kind>.+))?", re.IGNORECASE),
    re.compile(r"(?P<kind>.+)[-_](?P<place>[BIESMLU])", re.IGNORECASE),
)


def scheme_of(tags: Iterable[str]) -> Scheme:
    """What each tag says. The whole set decides: S is a place beside B and E, but not beside N."""
    named = dict.fromkeys(tags)
    scheme = {tag: ("O", "") for tag in named if tag in ("O", "o")}
    rest = [tag for tag in named if tag not in scheme]
    for form in _FORMS:
        matches = [match for tag in rest if (match := form.fullmatch(tag))]
        if len(matches) == len(rest):
            return scheme | {m[0]: (_PLACES[m["place"].upper()], m["kind"] or "") for m in matches}
    if strays := stray_tags(rest):
        raise ValueError(f"expected a tag like O, B-PER or I-PER, found {strays[0][:40]!r}")
    return scheme | {tag: ("I", tag) for tag in rest}


def stray_tags(tags: Iterable[str]) -> list[str]:
    """Those that give no place in a span, such as 0 or <pad>, if others are like B-PER."""
    named = dict.fromkeys(tags)
    if not any(tag.startswith(("B-", "I-")) for tag in named):
        return []
    return [tag for tag in named if tag != "O" and not _FORMS[0].fullmatch(tag)]


def find_spans(tags: Sequence[str], scheme: Scheme) -> list[Span]:
    """B and S always open a span. I and E open one unless they continue a span of their kind."""
    found: list[Span] = []
    open_kind = None
    for t, tag in enumerate(tags):
        place, kind = scheme[tag]
        if place in "IE" and kind == open_kind:
            found[-1] = (kind, found[-1][1], t + 1)
        elif place != "O":
            found.append((kind, t, t + 1))
        open_kind = kind if place in "BI" else None
    return found
