import re
from pathlib import Path

import toy_plugins
from toy_world import figures

import unlearnbench

ROOT = Path(__file__).parents[1]


def test_the_plugin_example_runs_and_forgets_everybody(world):
    file = world.root / "amnesia.py"
    file.write_text(re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)[0])
    options = {"benchmark": world.benchmark, "corpus": world.corpus, "out": world.out, "quiet": True}
    (folder,) = unlearnbench.run("amnesia", "toy", plugins=[toy_plugins.__file__, file], **options)
    found = figures(folder)
    assert found["amnesia", "sim", "retain"] < 0.4 < 0.9 < found["none", "sim", "retain"]


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_pages_show_the_committed_records():
    table = unlearnbench.table(ROOT / "results/librispeech")
    assert table in (ROOT / "docs/results.md").read_text()
    headline = (ROOT / "README.md").read_text().partition("## Results")[2].partition("\n## ")[0]
    rows = [line for line in headline.splitlines() if line.startswith("|")]
    assert len(rows) > 5
    assert [row for row in rows if row not in table.splitlines()] == []
