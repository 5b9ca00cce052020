"""What the notebooks share, and what they keep out of sight. Start at 00-contents.ipynb.

checking     runs an exercise's check, and words its verdict
checks/      each notebook's checks, which hold the answers
sketch       figures, boxes and arrows
schematics/  each notebook's drawings
downloads    the folder for the data sets that are fetched
chinese      the verdicts in Chinese
zh/          the prose of the Chinese edition
build        the script that stores the notebooks and builds that edition
"""

from importlib import import_module
from typing import Any

import matplotlib.pyplot as plt
from course.checking import assert_close, check
from course.sketch import at, figure


def draw(notebook: int, name: str, *args: Any, **options: Any) -> None:
    """Show one of a notebook's drawings."""
    getattr(import_module(f"course.schematics.nb{notebook:02}"), name)(*args, **options)
    plt.show()
