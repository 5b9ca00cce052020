"""Print a pip constraint for the oldest version of each dependency that setup.cfg declares."""

import re
from pathlib import Path

for name, version in re.findall(
    r"(?m)^\s+([\w.-]+)>=([\d.]+)", Path("setup.cfg").read_text("utf-8")
):
    print(f"{name}=={version}")
