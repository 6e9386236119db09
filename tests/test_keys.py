import importlib
import sys

import pytest

from unlearnbench.keys import code_key


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "keyed"
    folder.mkdir()
    for name, source in {
        "__init__": "",
        "method": "import keyed_sibling\nfrom . import helper\n",
        "helper": "RATE = 1\n",
        "unused": "RATE = 1\n",
    }.items():
        (folder / f"{name}.py").write_text(source)
    (tmp_path / "keyed_sibling.py").write_text("RATE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("keyed.method")
    yield folder
    for name in [name for name in sys.modules if name.startswith("keyed")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "source", "changes"),
    [
        ("helper.py", "RATE = 2\n", True),
        ("../keyed_sibling.py", "RATE = 2\n", True),
        ("helper.py", "# Why.\nRATE = (1)\n", False),
        ("unused.py", "RATE = 2\n", False),
    ],
)
def test_a_key_follows_the_code_that_a_plugin_imports(package, file, source, changes):
    before = code_key("keyed.method")
    (package / file).write_text(source)
    assert (code_key("keyed.method") != before) == changes
