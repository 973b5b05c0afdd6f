"""What a stage of a fit carries from one block of dates to the next: declared, typed arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from riskframe.core.errors import DataError, StoreError, listed, suggest
from riskframe.core.options import spell

#: The dates in a block. Blocks start at multiples of it, so a resumed fit repeats a whole one.
BLOCK = 64

#: Decayed sums are taken over this many dates at a time, since their cost is its square.
_SUMMED = 32

#: Raise this when a built-in stage's state changes. A run with older checkpoints is then fitted
#: again from its stored returns when it is next updated.
CHECKPOINT_VERSION = 6

#: A state as it is stored: its arrays by name, the labels "assets", and "version".
Checkpoint = dict[str, np.ndarray]


@dataclass(frozen=True, init=False)
class StateArray:
    """The declaration of one array of state. It starts as zeros, which stand for no past.

    Parameters
    ----------
    *axes
        For each axis, its length, "asset", "date" or "any". An asset axis has all the panel's
        assets, and one that an update adds gets zeros. The other two start empty, and may have
        any length.
    dtype
        The type of the values.

    Examples
    --------
    ``StateArray(3, "asset")`` holds three numbers for each asset, and ``StateArray(dtype=int)``
    one whole number.
    """

    axes: tuple[int | Literal["asset", "date", "any"], ...]
    dtype: np.dtype

    def __init__(self, *axes: int | Literal["asset", "date", "any"], dtype: Any = float) -> None:
        for axis in axes:
            if axis not in ("asset", "date", "any") and not isinstance(axis, int | np.integer):
                raise ValueError(
                    f'An axis of state is a length, "asset", "date" or "any", not {axis!r}.'
                )
        if np.dtype(dtype).kind not in "biuf":
            raise ValueError(f"State holds numbers or booleans, not {np.dtype(dtype)}.")
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "dtype", np.dtype(dtype))

    def shape(self, assets: int) -> tuple[int | None, ...]:
        """The lengths of the axes for this many assets, with None where any will do."""
        lengths: dict[object, int | None] = {"asset": assets, "date": None, "any": None}
        return tuple(lengths[axis] if isinstance(axis, str) else int(axis) for axis in self.axes)

    def misfit(self, values: np.ndarray, assets: int) -> str | None:
        """What is wrong with these values, if anything."""
        shape = self.shape(assets)
        if values.ndim != len(shape) or any(
            wanted not in (None, found) for wanted, found in zip(shape, values.shape, strict=True)
        ):
            return f"has the shape {values.shape}, but is declared as {self.axes}"
        if not np.can_cast(values.dtype, self.dtype, "same_kind"):
            return f"holds {values.dtype}, but is declared as {self.dtype}"
        return None


#: Arrays by name. A nested declaration belongs to one step, which gets it from `StateArrays.part`.
Declaration = Mapping[str, "StateArray | Declaration"]


class StateArrays:
    """The arrays that a stage declared, read and replaced by name, as in a dict.

    A name that was not declared, or an array of another shape or type, is an error.

    Parameters
    ----------
    declaration
        A `StateArray` for each name.
    assets
        The labels of the panel's assets.
    """

    def __init__(self, declaration: Declaration, assets: np.ndarray) -> None:
        self._declared, self._assets, self._prefix = _flattened(declaration), assets, ""
        self._arrays = {
            name: np.zeros([length or 0 for length in array.shape(len(assets))], array.dtype)
            for name, array in self._declared.items()
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[self._full_name(name)]

    def __setitem__(self, name: str, values: Any) -> None:
        full_name, values = self._full_name(name), np.asarray(values)
        declared, held = self._declared[full_name], self._arrays[full_name]
        if values.shape == held.shape and values.dtype == held.dtype:
            self._arrays[full_name] = values
            return
        if problem := declared.misfit(values, len(self._assets)):
            raise ValueError(f"The state {name!r} {problem}.")
        self._arrays[full_name] = values.astype(declared.dtype, copy=False)

    def __repr__(self) -> str:
        arrays = (f"{name}{self[name].shape}" for name in self._names())
        return f"StateArrays({', '.join(arrays)})"

    def part(self, name: str) -> Self:
        """The arrays of a nested declaration. Changing them changes this state."""
        part = object.__new__(type(self))
        vars(part).update(vars(self), _prefix=f"{self._prefix}{name}.")
        return part

    def decayed_sums(
        self, name: str, values: np.ndarray, half_lives: tuple[float, ...]
    ) -> np.ndarray:
        """Exponentially weighted sums, s_t = 2^(-1/h) s_{t-1} + x_t, down a block of dates.

        Parameters
        ----------
        name
            The (half-life, ...) array that carries the sums from one block to the next.
        values
            The finite (date, ...) values x.
        half_lives
            Each h, in dates.

        Returns
        -------
        numpy.ndarray
            (half-life, 1 + date, ...). The first date is the one before the block.
        """
        days, shape, start = len(values), values.shape[1:], self[name]
        if start.shape != (wanted := (len(half_lives), *shape)):
            raise ValueError(f"The state {name!r} has the shape {start.shape}, not {wanted}.")
        sums = np.empty((len(start), days + 1, start[0].size))
        sums[:, 0], values = start.reshape(len(start), -1), values.reshape(days, sums.shape[2])
        for first in range(0, days, _SUMMED):
            some = values[first : first + _SUMMED]
            kernel, terms = decay_kernel(tuple(half_lives), len(some)), [sums[:, first], some]
            np.matmul(kernel, np.concatenate(terms), out=sums[:, first + 1 : first + 1 + len(some)])
        self[name] = sums[:, -1].reshape(start.shape).copy()
        return sums.reshape(len(start), days + 1, *shape)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every array by its dotted name, without copying."""
        return {name: self[name] for name in self._names()}

    def saved(self) -> dict[str, np.ndarray]:
        """Every array by its name in a checkpoint, without copying."""
        return {self._prefix + name: self[name] for name in self._names()}

    def checkpoint(self) -> Checkpoint:
        """What `restore` needs. It shares this state's arrays."""
        labels = {"assets": self._assets.astype(str), "version": np.array(CHECKPOINT_VERSION)}
        return self._arrays | labels

    def restore(self, checkpoint: Checkpoint) -> None:
        """Take the arrays of a checkpoint, whose assets may be fewer and in another order.

        Raises
        ------
        StoreError
            If an array is missing, unknown or not as it is declared.
        DataError
            If the checkpoint has an asset that this state lacks.
        """
        if not is_current(checkpoint):
            raise _misfit("another release of riskframe made it")
        names = {*self._declared, "assets", "version"}
        if missing := sorted(names - checkpoint.keys()):
            raise _misfit(f"it lacks {listed(missing)}")
        if unknown := sorted(checkpoint.keys() - names):
            raise _misfit(f"no stage declares {listed(unknown)}")
        before = checkpoint["assets"].tolist()
        places = {label: place for place, label in enumerate(self._assets)}
        if gone := sorted(set(before) - places.keys()):
            raise DataError(f"The fit cannot go on without these past assets: {listed(gone)}.")
        columns = [places[label] for label in before]
        for name, declared in self._declared.items():
            values = checkpoint[name]
            if problem := declared.misfit(values, len(before)):
                raise _misfit(f"{name} {problem}")
            self._arrays[name] = _on_assets(values, declared, columns, len(self._assets))

    def _names(self) -> list[str]:
        own = (name for name in self._declared if name.startswith(self._prefix))
        return [name.removeprefix(self._prefix) for name in own]

    def _full_name(self, name: str) -> str:
        if (full_name := self._prefix + name) not in self._declared:
            raise LookupError(f"No state {name!r} is declared. {suggest(name, self._names())}")
        return full_name


def is_current(checkpoint: Checkpoint) -> bool:
    """Whether a checkpoint's arrays mean what they do in this release."""
    return np.array_equal(checkpoint.get("version", 1), CHECKPOINT_VERSION)


def _misfit(problem: str) -> StoreError:
    return StoreError(
        f"The checkpoint does not fit the model: {problem}. "
        f"Fit the whole history again with {spell('refit', True)}."
    )


def _flattened(declaration: Declaration, prefix: str = "") -> dict[str, StateArray]:
    arrays: dict[str, StateArray] = {}
    for name, entry in declaration.items():
        if isinstance(entry, StateArray):
            arrays[prefix + name] = entry
        elif isinstance(entry, Mapping):
            arrays |= _flattened(entry, f"{prefix}{name}.")
        else:
            raise TypeError(f"The state {name!r} must be a StateArray, not {entry!r:.60}.")
    return arrays


def _on_assets(
    values: np.ndarray, declared: StateArray, columns: list[int], assets: int
) -> np.ndarray:
    """A copy with each asset axis laid out on all the assets. A new one has zeros."""
    values = values.astype(declared.dtype)
    for axis in (axis for axis, name in enumerate(declared.axes) if name == "asset"):
        wider = np.zeros((*values.shape[:axis], assets, *values.shape[axis + 1 :]), values.dtype)
        np.moveaxis(wider, axis, 0)[columns] = np.moveaxis(values, axis, 0)
        values = wider
    return values


@lru_cache(64)
def decay_kernel(half_lives: tuple[float, ...], days: int) -> np.ndarray:
    """The weights that turn carried sums and some dates' values into each date's decayed sums.

    Parameters
    ----------
    half_lives
        In dates.
    days
        The number of dates.

    Returns
    -------
    numpy.ndarray
        (half-life, date, term), read-only. The terms are the sums that were carried for each
        half-life, and then the dates' values.
    """
    decay = 0.5 ** (1 / np.array(half_lives))[:, None, None]
    elapsed = np.arange(1, days + 1)[:, None]
    age = elapsed - 1 - np.arange(days)
    carried = decay**elapsed * np.eye(len(half_lives))[:, None]
    kernel = np.concatenate([carried, (age >= 0) * decay ** age.clip(0)], axis=2)
    kernel.flags.writeable = False
    return kernel
