"""Everything that describes a model and its training. Each task fills in its own defaults."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import get_args

Value = str | int | float | bool | None

# name: (lowest, highest)
_RANGES = {
    "word_column": (1, math.inf),
    "tag_column": (1, math.inf),
    "embedding": (1, 4096),
    "hidden": (1, 4096),
    "layers": (1, 24),
    "heads": (1, 64),
    "window": (2, 2048),
    "min_count": (1, math.inf),
    "vocabulary_size": (1, math.inf),
    "epochs": (1, 10**9),
    "minutes": (1e-3, 10**9),
    "batch_size": (1, 65536),
    "lr": (1e-12, 1e30),
    "weight_decay": (0, 10),
    "clip": (1e-12, math.inf),
    "dropout": (0, 0.99),
    "word_dropout": (0, 1000),
    "adversarial": (0, 10),
    "label_smoothing": (0, 0.99),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class Settings:
    task: str = ""

    # The file. A column is a name in its header, or a number from 1
    label_column: str | int = "label"
    text_column: str | int = "text"
    source_column: str | int = "source"
    target_column: str | int = "target"
    word_column: int | None = None
    tag_column: int | None = None
    lines: bool = False  # plain text holds one item to a line

    # Tokens
    tokens: str = "characters"
    lower: bool = False
    min_count: int | None = None
    vocabulary_size: int = 50_000

    # The model
    model: str = ""
    pretrained: str | None = None  # the name of the weights that training began from
    cell: str = "lstm"
    score: str = "general"
    embedding: int = 64
    hidden: int = 128
    layers: int = 1
    heads: int = 4
    bidirectional: bool = False
    window: int = 64  # tokens of running text to an example

    # Training
    epochs: int | None = None
    minutes: float | None = None
    batch_size: int = 32
    lr: float = 0.003
    weight_decay: float = 0.01
    clip: float = 1.0
    dropout: float = 0.0
    word_dropout: float = 0.0
    adversarial: float = 0.0  # how far a text's word vectors are moved against the model
    label_smoothing: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kinds = getattr(self, field.name), get_args(field.type) or (field.type,)
            if not isinstance(value, (*kinds, int) if float in kinds else kinds):
                expected = kinds[0].__name__
                raise ValueError(f"{option(field.name)}: expected {expected}, got {value!r}")
            if isinstance(value, int | float) and field.name in _RANGES:
                check_range(field.name, value, *_RANGES[field.name])

    def changed(self, values: Mapping[str, Value]) -> "Settings":
        """With these values, whose types are checked as any are."""
        return replace(self, **values)  # type: ignore[arg-type]


def option(name: str) -> str:
    """A setting's name as the command line spells it."""
    return "--" + name.replace("_", "-")


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{option(name)} must be {allowed}, got {value}")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
