"""Where the notebooks keep the data sets that they fetch, whichever edition runs."""

import warnings
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "data"

# Without ipywidgets, tqdm warns as soon as a downloader imports it. Its plain bar does as well.
warnings.filterwarnings("ignore", "IProgress not found")
