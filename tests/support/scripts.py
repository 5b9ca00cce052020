"""Running a script under `npseq run`."""

import subprocess
import sys


def npseq_run(script, *args, **options):
    command = [sys.executable, "-m", "npseq", "run", *map(str, (script, *args))]
    return subprocess.run(command, capture_output=True, text=True, **options)
