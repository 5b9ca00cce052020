"""Makes `import course` in this folder give the package ../course, with its verdicts in Chinese."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
del sys.modules["course"]
import_module("course.checking").in_chinese = True
