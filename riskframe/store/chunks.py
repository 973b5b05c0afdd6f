"""The chunk files of one Zarr array, which is split along its first axis.

A chunk is its values, compressed, and then their CRC-32C, as Zarr's codecs ``zstd`` and ``crc32c``
have it. Zarr's own reader takes a missing chunk for NaN and a misplaced one for the right one, and
importing it takes a good part of a day's update.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from riskframe.store.files import checksum, damaged, misplaced

#: This level only finds repeats. The next up saves about 5% more, and is ten times as slow to read.
_LEVEL = -1
#: Single precision is chosen for its size, so there that saving counts.
_SINGLE_LEVEL = 1


@dataclass(frozen=True)
class Chunks:
    """Where an array's chunks are, and how their values are laid out."""

    folder: Path
    #: That of every chunk, whatever the array's own. Room beyond the array holds ``fill``.
    shape: tuple[int, ...]
    #: A type of number, or ``object`` for text.
    dtype: np.dtype
    fill: Any
    #: Whether the first two axes change places in the file, which puts an asset's dates together.
    transposed: bool = False
    #: False only in format 1.
    compressed: bool = True

    @classmethod
    def from_metadata(cls, folder: Path, metadata: dict[str, Any]) -> Self:
        """The chunks that an array's ``zarr.json`` describes."""
        codecs = {codec["name"] for codec in metadata["codecs"]}
        kind, fill = metadata["data_type"], metadata["fill_value"]
        return cls(
            folder,
            tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"]),
            np.dtype(object if kind == "string" else kind),
            np.nan if fill == "NaN" else fill,
            transposed="transpose" in codecs,
            compressed="zstd" in codecs,
        )

    def metadata(self) -> dict[str, Any]:
        """The entries of the array's ``zarr.json`` that describe its chunks."""
        text = self.dtype.kind == "O"
        codecs: dict[str, dict] = {"transpose": {"order": self._axes}} if self.transposed else {}
        codecs |= {"vlen-utf8": {}} if text else {"bytes": {"endian": "little"}}
        codecs |= {"zstd": {"level": self._level, "checksum": False}}
        named = [{"name": name, "configuration": options} for name, options in codecs.items()]
        return {
            "data_type": "string" if text else self.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": "NaN" if self.fill != self.fill else self.fill,
            "codecs": [*named, {"name": "crc32c"}],
        }

    def count(self, shape: tuple[int, ...]) -> int:
        """How many chunks an array of this shape has."""
        if not shape:
            return 1
        return math.ceil(shape[0] / self.shape[0]) if all(shape) else 0

    def file(self, number: int) -> str:
        """The path of one chunk."""
        key = f".{number}" + ".0" * (len(self.shape) - 1) if self.shape else ""
        return f"{self.folder}/c{key}"

    def encode(self, start: int, values: np.ndarray) -> Iterator[tuple[int, bytes]]:
        """The number and bytes of each chunk that holds rows from ``start``, a chunk's first."""
        height = self.shape[0] if self.shape else 1
        for number in range(self.count(values.shape)):
            rows = values[number * height : (number + 1) * height] if self.shape else values
            yield start // height + number, self._encoded(rows)

    def write(self, number: int, data: bytes) -> None:
        """Store a result of `encode`."""
        file = Path(self.file(number))
        file.unlink(missing_ok=True)  # an older run may share it
        file.write_bytes(data)

    def read(self, number: int, expected: int | None) -> np.ndarray:
        """One whole chunk. ``expected`` is the checksum that was recorded for its place."""
        file = Path(self.file(number))
        try:
            data = np.fromfile(file, np.uint8)
        except FileNotFoundError:
            raise damaged(file, "is missing") from None
        body, own = data[:-4], int.from_bytes(data[-4:].tobytes(), "little")
        if not len(body) or checksum(body) != own:
            raise damaged(file)
        if expected not in (None, own):
            raise misplaced(file)
        if self.dtype.kind == "O":
            with pa.CompressedInputStream(pa.BufferReader(body), "zstd") as stream:
                return np.array(_texts(stream.read()), object).reshape(self.shape)
        size = math.prod(self.shape) * self.dtype.itemsize
        if self.compressed:
            body = np.frombuffer(pa.decompress(body, size, "zstd"), np.uint8)
        if len(body) != size:
            raise damaged(file)
        return body.view(self.dtype).reshape(self._stored_shape).transpose(self._axes)

    def own_checksum(self, number: int) -> int:
        """The checksum at the end of a chunk's file, without reading the rest."""
        try:
            with open(self.file(number), "rb", buffering=0) as stream:  # noqa: PTH123 - for speed
                stream.seek(max(0, stream.seek(0, os.SEEK_END) - 4))
                return int.from_bytes(stream.read(4), "little")
        except FileNotFoundError:
            raise damaged(Path(self.file(number)), "is missing") from None

    def _encoded(self, rows: np.ndarray) -> bytes:
        stored = np.empty(self._stored_shape, self.dtype)
        chunk = stored.transpose(self._axes)
        used: tuple[Any, ...] = (*map(slice, rows.shape), ...)
        chunk[used] = rows
        for axis, size in enumerate(rows.shape):
            chunk[(slice(None),) * axis + (slice(size, None),)] = self.fill
        flat = stored.reshape(-1)
        plain = _text_bytes(flat) if self.dtype.kind == "O" else flat.view(np.uint8)
        body = pa.Codec("zstd", self._level).compress(plain)
        return b"".join([body, checksum(np.frombuffer(body, np.uint8)).to_bytes(4, "little")])

    @property
    def _level(self) -> int:
        return _SINGLE_LEVEL if self.dtype == np.float32 else _LEVEL

    @property
    def _axes(self) -> list[int]:
        axes = list(range(len(self.shape)))
        return [1, 0, *axes[2:]] if self.transposed else axes

    @property
    def _stored_shape(self) -> list[int]:
        return [self.shape[axis] for axis in self._axes]


def _text_bytes(texts: np.ndarray) -> bytes:
    """Zarr's ``vlen-utf8``: the number of texts, then each one after its length."""
    encoded = (text.encode() for text in texts)
    parts = (len(text).to_bytes(4, "little") + text for text in encoded)
    return b"".join([len(texts).to_bytes(4, "little"), *parts])


def _texts(data: bytes) -> list[str]:
    texts, end = [], 4
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        texts.append(data[start:end].decode())
    return texts
