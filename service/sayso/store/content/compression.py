"""zstd, with its contexts kept, as making one costs more than a small value does."""

import threading

import zstandard


class _Contexts(threading.local):
    """Each thread has its own, as they cannot be shared."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor()
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(raw: bytes) -> bytes:
    return _contexts.compressor.compress(raw)


def decompress(frame: bytes) -> bytes:
    return _contexts.decompressor.decompress(frame)
