"""Naming a common slip, where the numbers alone would only show that an answer is wrong."""

from course.checking import Wrong, expect, require


def refuse(answer, slip, english, chinese):
    """Give this hint if the answer is what the slip would have computed."""
    try:
        expect(1e-7, answer=(answer, slip))
    except Wrong:
        return
    require(False, english, chinese)
