import pytest

from unlearnbench import UnlearnbenchError, list_plugins
from unlearnbench.registry import Registry

REGISTER = """
from unlearnbench.hooks import Entry, hookimpl

@hookimpl
def {hook}():
    return [Entry({name!r}, "nowhere.at.all:Thing", extra="things")]
"""


def plugin_file(tmp_path, name, hook="register_methods"):
    file = tmp_path / "mine.py"
    file.write_text(REGISTER.format(name=name, hook=hook))
    return file


def test_an_installed_plugin_that_is_broken_is_named_and_stops_no_other(tmp_path, monkeypatch):
    (tmp_path / "rotten.py").write_text("import os\nos.list_audio_backends()\n")
    metadata = tmp_path / "rotten-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: rotten\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[unlearnbench]\nrotten = rotten\n")
    monkeypatch.syspath_prepend(tmp_path)
    listing = list_plugins()
    assert [failure.split(": ")[:2] for failure in listing.failures] == [
        ["The plugin rotten is broken", "AttributeError"]
    ]
    assert "guard" in listing.summaries["method"]


def test_a_missing_extra_says_how_to_install_it(tmp_path):
    with pytest.raises(UnlearnbenchError, match=r'method \'mine\'.*pip install "\.\[things\]"'):
        Registry([plugin_file(tmp_path, "mine")]).load("method", "mine")


def test_a_plugin_cannot_silently_take_the_name_of_another(tmp_path):
    with pytest.raises(UnlearnbenchError, match="Two plugins register the method 'guard'"):
        Registry([plugin_file(tmp_path, "Guard")]).load("method", "guard")


def test_a_misspelt_hook_is_an_error(tmp_path):
    with pytest.raises(UnlearnbenchError, match="unknown hook 'register_method'"):
        Registry([plugin_file(tmp_path, "mine", hook="register_method")])
