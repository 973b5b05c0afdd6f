"""A progress bar for long work, shown only on a terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def progress(steps: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Pass ``steps`` through, drawing a bar once they have taken a second."""
    from tqdm import tqdm

    yield from tqdm(steps, label, total, leave=False, disable=None, delay=1)
