"""What PyTorch programs ask about the GPU. npseq has none."""

__all__ = ["device_count", "is_available", "manual_seed", "manual_seed_all"]


def is_available() -> bool:
    return False


def manual_seed(seed: int) -> None:
    """There is no GPU generator to seed, so this does nothing, as in PyTorch without a GPU."""


def manual_seed_all(seed: int) -> None:
    """The same as `manual_seed`."""


def device_count() -> int:
    return 0
