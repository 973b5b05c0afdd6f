import pickle

import cloudpickle
import pytest

import riskframe as rf
from riskframe.registry import KINDS, resolve
from tests.markets import planted

PLUGIN = """
from dataclasses import dataclass
import riskframe as rf

@dataclass
class Mine:
    name = "mine"
    size: int = 2
    def discover(self, window, factors):
        return window.scaled[-factors:].T

@rf.hookimpl
def riskframe_discoveries():
    return [Mine]
"""


@pytest.fixture
def plugin(tmp_path):
    def write(old="", new="", name="mine.py"):
        (tmp_path / name).write_text(PLUGIN.replace(old, new))
        return tmp_path / name

    return write


@pytest.mark.parametrize("kind", KINDS)
def test_each_hook_registers_its_kind(plugin, kind):
    file = plugin()
    hook, method = KINDS[kind]
    file.write_text(
        PLUGIN.replace("riskframe_discoveries", hook).replace("discover(", f"{method}(")
    )
    registry = rf.Registry([file, file])
    assert registry.find(kind, "mine").origin == str(file.resolve())
    assert registry.create(kind, "mine", {"size": 5}).size == 5
    assert "mine" not in rf.Registry().names(kind)


def test_a_repeated_name_names_both_origins_and_stops_only_its_users(plugin):
    registry = rf.Registry([plugin('"mine"', '"pca"')])
    with pytest.raises(rf.PluginError, match=r"'pca' is registered by riskframe .* by .*mine\.py"):
        registry.find("discovery", "pca")
    assert registry.find("discovery", "svd").name == "svd"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("riskframe_discoveries", "riskframe_discovery", "Did you mean 'riskframe_discoveries'"),
        ("riskframe_discoveries", "riskfame_discoveries", "Did you mean 'riskframe_discoveries'"),
        ("@rf.hookimpl", "", "needs the decorator @rf.hookimpl"),
        ("@rf.hookimpl\ndef riskframe_", "def ", "implements no hook"),
        ("[Mine]", "[Mine()]", "list of classes"),
        ("[Mine]", "Mine", "list of classes"),
        ("return [Mine]", "[Mine]", "list of classes"),
        ('name = "mine"', "", "needs a class attribute"),
        ("def discover(", "def find(", "needs a method named discover"),
        ("return [Mine]", "return [Mine", "SyntaxError"),
        ("import riskframe as rf", "import absent", "No module named 'absent'"),
        ("import riskframe as rf", "raise SystemExit(3)", "SystemExit"),
    ],
)
def test_a_broken_plugin_is_explained_to_whoever_needs_it(plugin, old, new, reason):
    with pytest.raises(rf.PluginError, match=rf"(?s)mine\.py failed to load: .*{reason}"):
        rf.Registry([plugin(old, new)]).find("discovery", "mine")


def test_a_broken_plugin_does_not_stop_a_fit_that_does_not_use_it(plugin):
    registry = rf.Registry([plugin("return [", "raise ["), plugin(name="sound.py")])
    assert len(registry.failures) == 1
    assert rf.fit(planted(60, 9), discovery="mine", registry=registry).attrs["discovery"] == "mine"


def test_unknown_names_and_files(tmp_path):
    with pytest.raises(rf.OptionError, match="Did you mean 'sparse_pca'"):
        resolve("discovery", "sparsepca")
    with pytest.raises(rf.OptionError, match="Did you mean 'alpha'"):
        resolve("discovery", "sparse_pca", {"alfa": 2})
    with pytest.raises(rf.OptionError, match="already built"):
        resolve("discovery", resolve("discovery", "sparse_pca"), {"alpha": 2})
    with pytest.raises(rf.PluginError, match="does not exist"):
        rf.Registry([tmp_path / "absent.py"])


def test_a_component_travels_without_its_file(plugin):
    file = plugin()
    packed = cloudpickle.dumps(rf.Registry([file]).create("discovery", "mine", {"size": 7}))
    file.unlink()
    assert b"discover" in packed and pickle.loads(packed).size == 7


def test_an_edited_file_is_read_again(plugin):
    sizes = [
        rf.Registry([plugin("= 2", f"= {n}")]).create("discovery", "mine").size for n in (3, 4)
    ]
    assert sizes == [3, 4]
