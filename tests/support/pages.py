"""Small trained models to inspect, and the data in their pages."""

import base64
import json
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from support.checkpoints import tiny_bert
from support.data_files import small, write

from npseq import tasks


@cache
def trained(task, model=None, **options):
    options = {"epochs": 6, "batch_size": 8, "lr": 0.03, **small(model, 16), **options}
    with tempfile.TemporaryDirectory() as folder:
        if model == "bert":
            del options["embedding"], options["hidden"]
            options["pretrained"] = tiny_bert(Path(folder, "tiny"), positions=128)
        return tasks.train(task, write(task, Path(folder)), **options)


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.html)[1])


def unpack(matrix):
    halves = np.frombuffer(base64.b64decode(matrix["halves"]), "<f2")
    return halves.reshape(-1, matrix["columns"]).astype(float)
