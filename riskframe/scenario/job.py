"""The parts of a run that is being built, and which of them a killed job had finished."""

import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.executors import Workers
from riskframe.scenario.checking import digest
from riskframe.store import CubeWriter, Run, open_cubes, write_dataset
from riskframe.store.chunks import damaged, link
from riskframe.store.run import KINDS, location
from riskframe.store.workspace import Workspace, write_whole


def read_checkpoint(file: Path) -> dict[str, np.ndarray]:
    """The arrays of a checkpoint, checked."""
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            return dict(arrays)
    except FileNotFoundError:
        raise damaged(file, "is missing") from None
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise damaged(file) from None


class Part:
    """One dataset. Its ``recipe`` is a hash of all that decides its numbers, besides the data."""

    def __init__(self, job: "Job", kind: str, name: str, recipe: str) -> None:
        self.recipe, place = recipe, location(kind, name)
        self.path = job.workspace.draft / place
        self.checkpoint = self.path.with_suffix(".npz")
        #: The same dataset on fewer dates, in the run that is being updated.
        self.earlier: Path | None = None
        if job.earlier and job.earlier.manifest["recipes"].get(place) == recipe:
            self.earlier = job.earlier.path / place
        self._note = job.workspace.notes / place.replace("/", "-")
        noted = self._note.read_text() if self._note.exists() else ""
        self.done = noted == f"{recipe} done"
        if not noted.startswith(recipe):
            self._note.unlink(missing_ok=True)
            self.checkpoint.unlink(missing_ok=True)
            write_whole(self._note, recipe.encode())

    def clear(self) -> None:
        """Remove what an unfinished attempt left."""
        if self.path.exists():
            shutil.rmtree(self.path)
        self.path.parent.mkdir(exist_ok=True)

    def lay_out(self, template: xr.Dataset, kept: int) -> CubeWriter:
        """Begin a dataset that grows by dates, with the first ``kept`` from the earlier one."""
        self.clear()
        writer = self.writer(template, kept)
        writer.lay_out()
        if kept:
            writer.keep(kept)
        return writer

    def writer(self, template: xr.Dataset, kept: int) -> CubeWriter:
        """The writer of a dataset that has been laid out."""
        return CubeWriter(self.path, template, self.earlier if kept else None)

    def finish(self) -> None:
        """Record that the dataset is whole."""
        write_whole(self._note, f"{self.recipe} done".encode())
        self.done = True

    def write(self, dataset: xr.Dataset) -> None:
        """Store the whole dataset at once."""
        self.clear()
        write_dataset(self.path, dataset)
        self.finish()

    def ensure(self, make: Callable[[], xr.Dataset]) -> xr.Dataset:
        """The stored dataset, which is made only if it is not there yet."""
        if not self.done:
            self.write(make())
        return self.open()

    def carry_over(self) -> None:
        """Take the earlier dataset as it is, where there is one."""
        if self.earlier and not self.done:
            self.clear()
            open_cubes(self.earlier)
            for file in sorted(self.earlier.rglob("*")):
                if file.is_file():
                    target = self.path / file.relative_to(self.earlier)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    link(file, target)
            self.finish()

    def save_checkpoint(self, arrays: dict[str, Any]) -> None:
        """Store what the work needs in order to go on, in one step."""
        with self._replacing_checkpoint() as file, file.open("wb") as stream:
            np.savez(stream, **arrays)

    def keep_checkpoint(self) -> None:
        """Start from the earlier dataset's checkpoint."""
        assert self.earlier is not None
        with self._replacing_checkpoint() as file:
            link(self.earlier.with_suffix(".npz"), file)

    @contextmanager
    def _replacing_checkpoint(self) -> Iterator[Path]:
        unfinished = self.checkpoint.with_suffix(".part")
        unfinished.unlink(missing_ok=True)
        yield unfinished
        unfinished.replace(self.checkpoint)

    def open(self) -> xr.Dataset:
        """The dataset, lazily."""
        return open_cubes(self.path)


class Job:
    """A run's draft, and the results so far."""

    def __init__(
        self, workspace: Workspace, code: str, earlier: Run | None, workers: Workers
    ) -> None:
        self.workspace, self.code, self.earlier, self.workers = workspace, code, earlier, workers
        self.parts: dict[str, dict[str, Part]] = {kind: {} for kind in KINDS}
        self.models: dict[str, xr.Dataset] = {}
        self.tables: dict[str, pd.DataFrame] = {}

    def part(self, kind: str, name: str, settings: object, *models: str) -> Part:
        """The dataset that ``settings``, which are plain data, make from the named models."""
        recipe = digest(self.code, settings, [self.parts["models"][m].recipe for m in models])
        self.parts[kind][name] = Part(self, kind, name, recipe)
        return self.parts[kind][name]

    def recipes(self) -> dict[str, str]:
        """Each dataset's recipe, by its place in the run."""
        return {
            location(kind, name): part.recipe
            for kind, parts in self.parts.items()
            for name, part in parts.items()
        }

    def prune(self) -> None:
        """Remove from the draft all but this job's datasets."""
        parts = [part for kind in self.parts.values() for part in kind.values()]
        wanted = {path for part in parts for path in (part.path, part.checkpoint, part.path.parent)}
        for path in [*self.workspace.draft.glob("*"), *self.workspace.draft.glob("*/*")]:
            if path in wanted or (
                path.parent != self.workspace.draft and path.parent not in wanted
            ):
                continue
            (self.workspace.notes / f"{path.parent.name}-{path.name}").unlink(missing_ok=True)
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
