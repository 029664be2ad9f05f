"""Compressed files and zip archives, unpacked as they are read and only up to a limit."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa

from recdq.errors import InputError
from recdq.sources import blocks

MOST_TIMES_LARGER, FREE_BYTES = 500, 2**25  # a file may unpack to FREE_BYTES, however small it is
MOST_MEMBERS, LONGEST_INDEX = 10_000, 2**22
XZ_MEMORY = 2**28
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2", b"\xfd7zXZ\0": "xz"}


def codec_of(start: bytes) -> str | None:
    return next((codec for mark, codec in _CODECS.items() if start.startswith(mark)), None)


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(partial(stream.read, blocks.BLOCK_BYTES), b"")


def unpacked(source: Any, codec: str, path: str) -> Iterator[bytes]:
    size = 0
    for chunk in (
        _from_xz(source, path) if codec == "xz" else chunks_of(pa.input_stream(source, codec))
    ):
        refuse_bomb(size := size + len(chunk), source.tell(), path)
        yield chunk


def refuse_bomb(size: int, packed: int, path: str, most: int = MOST_TIMES_LARGER) -> None:
    if size > max(FREE_BYTES, most * packed):
        raise InputError(
            f"{path} unpacks to over {most} times its size, which no real log does; "
            "if it is one, give it to recdq as plain CSV."
        )


def _from_xz(source: Any, path: str) -> Iterator[bytes]:
    """`lzma.open` would take as much memory as the file asks for."""
    packed = b""
    while packed := packed.lstrip(b"\0") or source.read(2**16):  # streams may follow one another
        stream = lzma.LZMADecompressor(memlimit=XZ_MEMORY)
        while not stream.eof:
            if stream.needs_input and not (packed := packed or source.read(2**16)):
                raise blocks.cut_short(path)
            yield stream.decompress(packed, blocks.BLOCK_BYTES)
            packed = b""
        packed = stream.unused_data


class _Bounded(io.BufferedReader):
    """`zipfile` reads an archive's whole index in one call, and holds it many times over."""

    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > LONGEST_INDEX:
            raise zipfile.LargeZipFile
        return super().read(size)


def open_zip(source: pa.NativeFile, path: str) -> tuple[zipfile.ZipFile, IO[bytes]]:
    """The archive, once its index is within the limits, and the file that it reads."""
    file = _Bounded(source, 2**20)
    try:
        archive = zipfile.ZipFile(file)
        if len(members := archive.infolist()) > MOST_MEMBERS:
            raise zipfile.LargeZipFile
    except zipfile.LargeZipFile:
        raise InputError(
            f"{path} holds more than {MOST_MEMBERS:,} files; unpack it, and name the folder."
        ) from None
    # No member yields more than it declares.
    refuse_bomb(sum(member.file_size for member in members), source.size(), path)
    for member in members:
        if member.flag_bits & 1:
            raise InputError(f"{path} needs a password; unpack it, and name the folder.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path} is not packed with Deflate; unpack it, and name the folder.")
    return archive, file
