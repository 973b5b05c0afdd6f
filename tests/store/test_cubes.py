import gc
import os
import pickle
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import riskframe as rf
from riskframe.store import CubeWriter, lazy, open_cubes, write_cubes, write_dataset
from riskframe.store.chunks import Chunks
from tests.markets import planted, ragged


def cubes(days=150, assets=6):
    rng = np.random.default_rng(0)
    labels = ["NA", "0700", "=1+1", "../x", "é", *(f"A{n}" for n in range(assets - 5))]
    return xr.Dataset(
        {
            "loadings": (("date", "asset", "factor"), rng.random((days, assets, 2))),
            "state": (("date", "asset"), rng.integers(0, 4, (days, assets), np.int8)),
            "flag": ("date", rng.random(days) < 0.5, {"unit": "none"}),
            "empty": (("date", "factor"), np.full((days, 2), np.nan)),
            "size": ("asset", np.arange(assets)),
        },
        {
            "date": pd.bdate_range("2020", periods=days, unit="ns"),
            "asset": np.array(labels, object),
            "factor": np.array(["F1", "F2"], object),
        },
        {"periods_per_year": 252},
    )


def blocks(dataset):
    for start in range(0, dataset.sizes["date"], 64):
        part = dataset.isel(date=(rows := slice(start, start + 64)))
        yield SimpleNamespace(rows=rows, arrays={name: part[name].values for name in part})


@pytest.fixture
def stored(tmp_path):
    write_cubes(tmp_path / "cubes", cubes(), blocks(cubes()))
    return tmp_path / "cubes"


@pytest.mark.filterwarnings("error")
def test_both_readers_give_back_what_was_streamed(stored):
    xr.testing.assert_identical(open_cubes(stored), cubes())
    xr.testing.assert_equal(xr.open_zarr(stored, chunks=None), cubes())
    assert [path.name for path in stored.parent.iterdir()] == ["cubes"]


def test_any_selection_matches_memory(stored):
    lazy, whole, rng = (
        pickle.loads(pickle.dumps(open_cubes(stored))),
        cubes(),
        np.random.default_rng(1),
    )

    def pick(size):
        low, high = sorted(rng.integers(0, size + 1, 2))
        picks = [slice(low, high), slice(None, None, -2), int(rng.integers(-size, size))]
        return [*picks, rng.integers(0, size, 5), rng.random(size) < 0.5][rng.integers(5)]

    for _ in range(100):
        chosen = {dim: pick(size) for dim, size in whole.sizes.items()}
        xr.testing.assert_identical(lazy.isel(chosen), whole.isel(chosen))


def test_changing_what_was_read_changes_no_later_read(stored):
    lazy = open_cubes(stored)
    lazy["loadings"].isel(date=slice(64)).values[:] = 0
    xr.testing.assert_identical(lazy, cubes())


def test_text_scalars_dates_and_empty_dimensions_survive(tmp_path):
    dataset = xr.Dataset(
        {
            "kind": ("stress", np.array(["shock", ""], object)),
            "when": ("stress", pd.to_datetime(["2020-01-02", None]).as_unit("ns")),
            "breach": (("stress", "limit"), np.zeros((2, 0))),
            "scale": 1.5,
            "word": np.array("東京", object),
            "took": ("stress", np.array([3, "NaT"], "m8[ns]")),
        },
        {"stress": np.array(["a", "b"], object), "limit": np.array([], object), "row": 3},
        {"details": {"a": {"coupling": np.float64(0.5)}}},
    )
    write_dataset(tmp_path / "d", dataset)
    xr.testing.assert_identical(open_cubes(tmp_path / "d"), dataset)
    for consolidated in True, False:
        with warnings.catch_warnings(action="ignore" if not consolidated else "error"):
            plain = xr.open_zarr(tmp_path / "d", chunks=None, consolidated=consolidated)
        xr.testing.assert_equal(plain, dataset)


@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
@pytest.mark.parametrize("file", ["loadings/c.1.0.0", "state/c.2.0", "date/c.0", "zarr.json"])
def test_damage_is_an_error_and_never_nan(stored, file, harm):
    data = bytearray((stored / file).read_bytes())
    (stored / file).unlink()
    data[len(data) // 2] ^= 1
    if harm != "remove":
        (stored / file).write_bytes(data if harm == "flip" else data[:9])
    with pytest.raises(rf.StoreError, match=f"{file} is (missing|damaged)"):
        open_cubes(stored).load()


def test_only_the_chunks_asked_for_are_read(stored):
    (stored / "loadings/c.0.0.0").unlink()
    late = {"date": slice(64, None)}
    xr.testing.assert_identical(open_cubes(stored).isel(late), cubes().isel(late))


@pytest.mark.parametrize(
    ("limit", "reads"), [({}, 2), ({"KEPT_CHUNKS": 1}, 3), ({"KEPT_BYTES": 9}, 3)]
)
def test_recent_chunks_are_unpacked_once_as_far_as_there_is_room(stored, monkeypatch, limit, reads):
    loadings = open_cubes(stored).variables["loadings"]
    for name, value in limit.items():
        monkeypatch.setattr(lazy, name, value)
    with mock.patch.object(Chunks, "read", autospec=True, side_effect=Chunks.read) as read:
        for row in 3, 4, 70, 5:
            np.testing.assert_array_equal(loadings[row], cubes()["loadings"][row])
    assert read.call_count == reads


@pytest.mark.parametrize(("added", "shared"), [(0, True), (2, True), (9, False)])
def test_history_is_shared_while_new_assets_fit_in_its_chunks(tmp_path, added, shared):
    whole = cubes(200, 6 + added)
    new = np.arange(1, 1 + added)  # between the old ones
    whole["loadings"][:130, new], whole["state"][:130, new] = np.nan, 0
    before = whole.drop_isel(asset=new).isel(date=slice(130))
    write_cubes(tmp_path / "before", before, blocks(before))
    writer = CubeWriter(tmp_path / "after", whole, tmp_path / "before")
    writer.lay_out()
    writer.keep(128)
    writer.write(128, {name: whole[name].values[128:] for name in whole})
    xr.testing.assert_identical(open_cubes(tmp_path / "after"), whole)
    plain = xr.open_zarr(tmp_path / "after", chunks=None)
    xr.testing.assert_equal(plain.load().sel(asset=whole["asset"].values), whole)
    assert ((tmp_path / "after/loadings/c.0.0.0").stat().st_nlink == 2) == shared


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(stored):
    with pytest.raises(rf.StoreError, match="in the way"):
        write_cubes(stored, cubes(), blocks(cubes()))
    with pytest.raises(ZeroDivisionError):
        write_cubes(stored.parent / "other", cubes(), (1 / 0 for _ in range(1)))
    assert [path.name for path in stored.parent.iterdir()] == ["cubes"]


def test_cubes_that_the_disk_cannot_hold_are_refused(tmp_path):
    vast = xr.Dataset({"x": (("date", "asset"), np.broadcast_to(0.0, (10**8, 10**8)))})
    with pytest.raises(rf.LimitError, match="GB free"):
        write_cubes(tmp_path / "vast", vast, [])


def test_a_temporary_store_lasts_as_long_as_its_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    part = write_cubes(None, cubes(), blocks(cubes()))["loadings"].isel(date=3).copy()
    gc.collect()
    xr.testing.assert_identical(part, cubes()["loadings"].isel(date=3))
    del part
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_variable_cannot_name_a_path(tmp_path):
    with pytest.raises(rf.StoreError, match="needs a name"):
        write_dataset(tmp_path / "d", xr.Dataset({"../x": ("a", [1.0])}))


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("c.*"))


@pytest.mark.parametrize("assets", [100, 5000])
def test_what_holds_between_refits_is_stored_once_and_exactly(tmp_path, assets):
    fits = np.random.default_rng(0).random((4, assets, 20))
    fits[..., 10:] = 0
    loadings = xr.DataArray(fits.repeat(21, axis=0)[:64], dims=("date", "asset", "factor"))
    dataset = loadings.to_dataset(name="loadings")
    xr.testing.assert_identical(write_cubes(tmp_path / "d", dataset, blocks(dataset)), dataset)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "d", chunks=None), dataset)
    assert size_of(tmp_path / "d") < 1.3 * fits[..., :10].nbytes


def test_single_precision_and_fills_are_the_same_in_an_update_and_a_refit(tmp_path):
    whole = cubes(150, 7)
    whole["state"].encoding["fill_value"] = -1
    whole["loadings"][:130, 6], whole["state"][:130, 6] = np.nan, -1
    before = whole.isel(date=slice(130), asset=slice(6))
    write_cubes(tmp_path / "before", before, blocks(before))
    writer = CubeWriter(tmp_path / "after", whole, tmp_path / "before", single=["loadings"])
    writer.lay_out()
    writer.keep(128)
    writer.write(128, {name: whole[name].values[128:] for name in whole})
    expected = whole.assign(loadings=whole["loadings"].astype("f4").astype(float))
    stored = open_cubes(tmp_path / "after")
    xr.testing.assert_identical(stored, expected)
    assert stored["loadings"].values.dtype == float


@pytest.mark.parametrize("address", ["s3://bucket/run", Path("gs://bucket/run"), "file:///tmp/x"])
def test_an_address_is_no_folder(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    for call in (
        lambda: rf.run({"data": {"market": "factor"}}, address),
        lambda: rf.fit(planted(60, 5), store=address),
        lambda: rf.update(address),
        lambda: rf.open_run(address),
    ):
        with pytest.raises(rf.StoreError, match="is an address"):
            call()
    assert not list(tmp_path.iterdir())


WAITING = """
import xarray as xr
from riskframe.store import write_cubes

def blocks():
    yield input("writing\\n")

write_cubes(None, xr.Dataset({"x": ("date", [1.0])}), blocks())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_fit_leaves_no_temporary_folder(tmp_path, monkeypatch, whole_group):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", WAITING], start_new_session=True, **pipes) as fit:
        assert fit.stdout.readline() == b"writing\n"
        (folder,) = tmp_path.iterdir()
        write_cubes(None, cubes(), blocks(cubes()))
        assert folder.exists(), "a folder in use was removed"
        (os.killpg if whole_group else os.kill)(fit.pid, signal.SIGKILL)
    if whole_group:
        write_cubes(None, cubes(), blocks(cubes()))
    deadline = time.monotonic() + 60
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not folder.exists()


@pytest.mark.parametrize("repeat_bytes", [100, 2**18])  # with and without transposed chunks
def test_a_whole_chunk_is_the_callers_own(tmp_path, monkeypatch, repeat_bytes):
    monkeypatch.setattr("riskframe.store.writer.REPEAT_BYTES", repeat_bytes)
    given = cubes()
    block = SimpleNamespace(rows=slice(0, 150), arrays={k: v.values for k, v in given.items()})
    stored = write_cubes(tmp_path / "cubes", given, [block])["loadings"]
    assert stored[70].equals(given["loadings"][70])
    stored[64:128].values[:] = 0
    for rows in slice(64, 128), 71, slice(32, 96), np.r_[:32, 96:128]:
        assert stored[rows, ::-2].equals(given["loadings"][rows, ::-2])


@pytest.mark.parametrize("repeat_bytes", [100, 2**18])
def test_a_backtest_reads_stored_cubes_as_it_does_those_in_memory(
    tmp_path, monkeypatch, repeat_bytes
):
    monkeypatch.setattr("riskframe.store.writer.REPEAT_BYTES", repeat_bytes)
    stored = rf.fit(ragged(200, 12), store=tmp_path / "model", forecaster="factor")
    in_memory = stored.compute().map(lambda cube: cube.copy(data=cube.values.copy("C")), True)
    found, expected = (rf.backtest(model, "min_variance") for model in (stored, in_memory))
    xr.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
