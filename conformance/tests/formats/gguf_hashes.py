"""Rewrites gguf_hashes.txt from the decoders of the `gguf` package (pip install gguf)."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import gguf
import numpy as np

SEED = 1
BLOCKS = 2048


def noise(size):
    parts = (hashlib.sha256(f"{SEED} {n}".encode()).digest() for n in range(size // 32))
    return np.frombuffer(b"".join(parts), np.uint8)


lines = [f"# type, seed, blocks, SHA-256 of the f32 values; from gguf {version('gguf')}"]
for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
    raw = noise(BLOCKS * block_bytes)
    if kind.name == "NVFP4":
        # 0xff is not a scale of NVFP4, whose scales have no sign.
        raw = np.minimum(raw, 0xFE)
    try:
        with np.errstate(all="ignore"):
            values = gguf.dequantize(raw, kind)
            # Neither the sign of zero nor the kind of a non-finite value is part of a format.
            values = np.where(np.isfinite(values), values + 0, np.inf).astype("<f4")
    except NotImplementedError:
        continue
    lines.append(f"{kind.name} {SEED} {BLOCKS} {hashlib.sha256(values.tobytes()).hexdigest()}")
Path(__file__).with_suffix(".txt").write_text("\n".join(lines) + "\n", newline="\n")
