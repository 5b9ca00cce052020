"""Every case, by table. `npseq` here is whichever library this process is timing."""

import layers
import networks
from sizes import SIZES, Step

import npseq

BOTH = ["forward", "training"]

# title: (the cases, the function that makes a step of one, the modes that they have)
TABLES = {
    "Layers": (layers.LAYERS, layers.step_of, BOTH),
    "Recurrent": (layers.RECURRENT, layers.step_of, BOTH),
    "Attention": (layers.ATTENTION, layers.step_of, BOTH),
    "Models": (networks.MODELS, networks.step_of, BOTH),
    "Decoders": (networks.DECODERS, networks.decoding_step_of, ["forward"]),
}


def contents() -> dict[str, dict[str, list[str]]]:
    """The modes of each case of each table."""
    return {title: dict.fromkeys(cases, modes) for title, (cases, _, modes) in TABLES.items()}


def prepare(name: str, size: str, mode: str) -> Step:
    """The step to time. It leaves the process in the grad mode that the step needs."""
    npseq.manual_seed(0)
    npseq.set_grad_enabled(mode == "training")
    cases, step_of, _ = next(table for table in TABLES.values() if name in table[0])
    return step_of(cases[name], SIZES[size], mode == "training")
