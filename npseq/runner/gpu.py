"""PyTorch's settings and calls for GPUs, doing what they do on a machine that has none."""

from collections.abc import Callable
from contextlib import ContextDecorator
from typing import NoReturn, Self, TypeVar

import npseq
from npseq import devices
from npseq.runner.missing import Lacking

T = TypeVar("T")


def _gives(answer: object) -> Callable[..., object]:
    return lambda *args, **options: answer


def _compile(model: T | None = None, **options: object) -> T | Callable[[T], T]:
    """What it is given, also as `@torch.compile(mode=...)`."""
    return (lambda model: model) if model is None else model


class _BFloat16(npseq.dtype):
    """A dtype that can be named and compared, but that no tensor can have."""

    is_floating_point, itemsize = True, 2

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        if name == "dtype":  # NumPy's type, which is read whenever a tensor is made or converted
            raise Lacking("npseq has no torch.bfloat16 tensors; use torch.float32, or use PyTorch")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return "torch.bfloat16"

    def __reduce__(self) -> str:
        return "bfloat16"


def _require_idle(name: str, device: devices.Device, enabled: bool) -> None:
    """Without a GPU, PyTorch switches mixed precision off, unless it was asked for on the CPU."""
    if enabled and devices.device(device or "cuda").type == "cpu":
        raise Lacking(f"npseq has no {name} on the CPU; pass enabled=False, or use PyTorch")
    if enabled:
        devices.require_cpu(device)


class autocast(ContextDecorator):
    """Mixed precision, switched off."""

    def __init__(
        self,
        device_type: str,
        dtype: npseq.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        _require_idle("torch.autocast", device_type, enabled and dtype is not npseq.float32)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


class GradScaler:
    """Loss scaling, switched off."""

    def __init__(
        self, device: str = "cuda", *tuning: float, enabled: bool = True, **named_tuning: float
    ) -> None:
        _require_idle("torch.amp.GradScaler", device, bool(tuning[4]) if tuning[4:] else enabled)

    def scale(self, outputs: T) -> T:
        return outputs

    def step(self, optimizer: npseq.optim.Optimizer) -> object:
        return optimizer.step()

    def state_dict(self) -> dict[str, float]:
        return {}

    unscale_ = update = load_state_dict = _gives(None)
    get_scale, is_enabled = _gives(1.0), _gives(False)


_NOTHING, _NO, _ZERO = _gives(None), _gives(False), _gives(0)
_NO_DEVICE = {"is_available": _NO, "device_count": _ZERO} | dict.fromkeys(
    ["synchronize", "empty_cache", "manual_seed"], _NOTHING
)

# What each module gains. Other flags in them can be set too, to no effect.
MEMBERS: dict[str, dict] = {
    "torch": {
        "compile": _compile,
        "autocast": autocast,
        "GradScaler": GradScaler,
        "bfloat16": _BFloat16(),
        "half": npseq.float16,
        "set_float32_matmul_precision": _NOTHING,
        "get_float32_matmul_precision": _gives("highest"),
        "use_deterministic_algorithms": _NOTHING,
        "is_autocast_enabled": _NO,
    },
    "torch.amp": {"autocast": autocast, "GradScaler": GradScaler},
    "torch.cuda": {"is_bf16_supported": _NO, "is_initialized": _NO}
    | dict.fromkeys(["synchronize", "empty_cache", "reset_peak_memory_stats"], _NOTHING)
    | dict.fromkeys(["memory_allocated", "max_memory_allocated"], _ZERO)
    | dict.fromkeys(["memory_reserved", "max_memory_reserved"], _ZERO)
    | {"set_device": devices.require_cpu, "get_rng_state_all": list, "set_rng_state_all": _NOTHING},
    "torch.cuda.amp": {
        "autocast": lambda enabled=True, dtype=None, **_: autocast("cuda", dtype, enabled),
        "GradScaler": lambda *tuning, **options: GradScaler("cuda", *tuning, **options),
    },
    "torch.mps": _NO_DEVICE,
    "torch.xpu": _NO_DEVICE,
    "torch.accelerator": _NO_DEVICE | {"current_accelerator": _NOTHING},
    "torch.backends": {},
    "torch.backends.cuda": {"is_built": _NO}
    | {f"enable_{kind}_sdp": _NOTHING for kind in ("flash", "mem_efficient", "math", "cudnn")},
    "torch.backends.cuda.matmul": {"allow_tf32": False},
    "torch.backends.cudnn": {"is_available": _NO, "version": _NOTHING}
    | dict.fromkeys(["enabled", "benchmark", "deterministic", "allow_tf32"], False),
    "torch.backends.mkldnn": {"is_available": _NO, "enabled": False},
    "torch.backends.mps": {"is_available": _NO, "is_built": _NO},
    "torch.version": {"cuda": None, "hip": None},
    "torch.distributed": {"is_available": _NO, "is_initialized": _NO},
}

METHODS: dict[type, dict[str, object]] = {
    npseq.Tensor: {"pin_memory": lambda self, device=None: self, "is_pinned": _NO},
    npseq.nn.Module: {"compile": _NOTHING},
}
