"""Load Keras with the settings that make 3D convolutions fast on this machine."""

import os
import platform
from functools import cache
from pathlib import Path

# TensorFlow reads these once, on import. By itself it turns oneDNN on for some x86 CPUs only.
if platform.machine() in ("x86_64", "AMD64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# It announces oneDNN on the process's standard error whatever the log level.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("wb") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
    import keras
    from keras import ops
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

__all__ = ["has_bfloat16", "keras", "ops", "trains_faster_in_planes"]


def trains_faster_in_planes() -> bool:
    """Whether to train with 2D convolutions.

    Without AVX-512, oneDNN has only a reference loop for the gradient of a 3D kernel, which is
    over a hundred times slower than the convolution itself.
    """
    return _tensorflow_on_cpu() and not _cpu_has("avx512f")


def has_bfloat16() -> bool:
    """Whether the device multiplies bfloat16 numbers natively."""
    return _tensorflow_on_cpu() and _cpu_has("avx512bf16")


def _tensorflow_on_cpu() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow

    return not tensorflow.config.list_physical_devices("GPU")


@cache
def _cpu_has(feature: str) -> bool:
    from llvmlite.binding import get_host_cpu_features

    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("SSE", "AVX2"))
    return not capped and bool(get_host_cpu_features().get(feature))
