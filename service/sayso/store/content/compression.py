"""zstd, with its contexts kept, as making one costs more than a small value does."""

import threading

import zstandard

# Up to twice as fast as the default. Real snapshots come out 5% larger.
_LEVEL = 1


class _Contexts(threading.local):
    """Each thread has its own, as they cannot be shared."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=_LEVEL)
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(raw: bytes) -> bytes:
    return _contexts.compressor.compress(raw)


def decompress(frame: bytes) -> bytes:
    return _contexts.decompressor.decompress(frame)
