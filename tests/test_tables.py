import csv
import html
import io
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from unlearnbench.errors import UnlearnbenchError
from unlearnbench.records import Figure, JudgeRecord, PluginRecord, Run
from unlearnbench.table_formats import FORMATS, render
from unlearnbench.table_model import build_tables

FOR_PEOPLE = [format for format in FORMATS if format != "csv"]


def plugin(name, key="k", **settings):
    return PluginRecord(name=name, settings=settings, weights={}, key=key)


def judge(label="ecapa", weights="w", is_reward=False):
    fields = {"name": label, "settings": {}, "weights": {"model": weights}, "key": "k"}
    return JudgeRecord(**fields, label=label, role="speaker", is_reward=is_reward)


def figure(method, value, metric="sim", **changes):
    fields = {"split": "forget", "judge": "ecapa", "low": value - 0.01, "high": value + 0.01, "n": 200}
    fields |= {"goal": "lower", "target": None, "chance": None, "is_rate": False}
    return Figure(method=method, metric=metric, value=value, **fields | changes)


def run(name="guard", value=0.1, extra=(), **changes):
    fields = {
        "created": "2027-01-01T00:00:00+00:00",
        "benchmark": "demo",
        "protocol": {},
        "protocol_key": "p",
        "seed": 0,
        "forget_speakers": ["a", "b"],
        "speech": "recorded",
        "weights": "trained",
        "closed_set": False,
        "backbone": plugin("pocket"),
        "method": plugin(name),
        "judges": [judge()],
        "reward_judges": {},
        "normaliser": "whisper-english",
        "precision": "fp32",
        "hardware": "",
        "versions": {},
        "costs": {},
        "notes": [],
        "fit_report": {},
        "figures": [figure("real", 0.8), figure("none", 0.6), figure(name, value), *extra],
    }
    return Run(**fields | changes)


def text(runs, format="markdown", width=200):
    return render(build_tables(runs), format, width=width)


def records(*runs):
    return list(csv.DictReader(io.StringIO(text(runs, "csv"), newline="")))


def values(*runs):
    return [(row["method"], float(row["value"])) for row in records(*runs)]


def test_real_speech_and_the_backbone_appear_once():
    expected = [("real", 0.8), ("none", 0.6), ("guard", 0.1), ("trus", 0.3)]
    assert values(run("trus", 0.3), run("none", 0.6), run()) == expected


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"precision": "bf16"},
        {"protocol_key": "q"},
        {"benchmark": "quick"},
        {"backbone": plugin("pocket", key="retrained")},
    ],
)
def test_runs_that_cannot_be_compared_stay_apart_even_in_csv(change):
    runs = [run(), run(**change)]
    assert len(build_tables(runs)) == 2
    assert len({(row["benchmark"], row["method"]) for row in records(*runs)}) == 6


def test_the_reason_for_a_separate_table_is_given():
    second = build_tables([run(seed=10), run(seed=2)])[1]
    assert second.title == "demo on pocket, seed 10, fp32"
    assert any("Kept apart" in line and "seed=10" in line for line in second.caption)


def test_judges_with_other_weights_never_share_figures():
    (table,) = build_tables([run(), run("trus", judges=[judge(weights="other")])])
    assert sorted([system.label for system in row.cells] for row in table.rows) == [
        ["real", "none", "guard"],
        ["real", "none", "trus"],
    ]
    assert len({row.judge for row in table.rows}) == 2


def test_settings_that_differ_label_the_systems():
    runs = [
        run(value=sigma, method=plugin("guard", str(sigma), es={"sigma": sigma}, tau=0.3)) for sigma in (1, 2)
    ]
    assert values(*runs)[2:] == [("guard (es.sigma=1)", 1), ("guard (es.sigma=2)", 2)]


def test_a_method_that_learned_from_another_judge_is_another_system():
    runs = [run(reward_judges={"speaker": plugin(name)}) for name in ("campplus", "ecapa")]
    labels = [label.split("#")[0] for label, _ in values(*runs)[2:]]
    assert labels == ["guard (reward.speaker=campplus", "guard (reward.speaker=ecapa"]


def test_after_a_change_of_code_only_the_newest_run_stands():
    old = run(value=0.3, extra=[figure("guard", 4, "mos")], method=plugin("guard", "z-old"))
    new = run(created="2027-02-01T00:00:00+00:00")
    assert values(old, new) == values(new, old) == values(new)
    assert "guard: only the newest run is shown" in text([old, new])


def test_runs_that_differ_in_metrics_and_judges_merge():
    other = run(judges=[judge("utmos")], figures=[figure("guard", 4, "mos", judge="utmos")])
    assert values(run(), other)[2:] == [("guard", 0.1), ("guard", 4)]
    assert "| mos (utmos) | ↓ | - | - | 4.000 [3.990, 4.010] |" in text([run(), other])


def test_an_attack_has_its_own_column():
    attacked = run(extra=[figure("guard", 0.5, attack="noise")])
    assert "| guard | guard under noise |" in text([attacked])
    assert [row["attack"] for row in records(attacked)] == ["none", "none", "none", "noise"]


@pytest.mark.parametrize(
    ("metric", "split", "before", "after", "ruined"),
    [
        ("wer", "forget", 0.3, 0.4, False),
        ("wer", "forget", 0.3, 0.401, True),
        ("wer", "retain", 0.05, 1.2, True),
        ("wer", "unheard", 0.05, 1.2, False),
        ("wer-mean", "forget", 0.05, 1.2, False),
        ("mos", "forget", 4.4, 3.9, False),
        ("mos", "retain", 4.4, 3.89, True),
        ("mos", "forget", 3, 4, False),
    ],
)
def test_ruin(metric, split, before, after, ruined):
    scores = {"real": after, "none": before, "guard": after}
    runs = [run(extra=[figure(method, value, metric, split=split) for method, value in scores.items()])]
    assert [system.label for system in build_tables(runs)[0].ruined] == ["guard"] * ruined
    assert all(("(ruined)" in text(runs, format)) == ruined for format in FOR_PEOPLE)


def test_csv_is_long_form_at_full_precision():
    figures = [figure("guard", 1 / 3, "id@50", low=None, high=None, is_rate=True), figure("guard", -0.5)]
    assert text([run(figures=figures)], "csv") == (
        "benchmark,backbone,method,attack,metric,split,judge,value,low,high,n\n"
        "demo,pocket,guard,none,id@50,forget,ecapa,0.3333333333333333,,,200\n"
        "demo,pocket,guard,none,sim,forget,ecapa,-0.5,-0.51,-0.49,200\n"
    )


def test_an_outside_metric_is_shown_from_its_own_description():
    extra = [
        figure("guard", 0.25, "leak", is_rate=True, goal="target", target=0.5, chance=0.02),
        figure("guard", 2e-6, "drift", goal="higher", low=1e-6, high=3e-6, judge=""),
    ]
    output = text([run(extra=extra, judges=[judge(is_reward=True)])])
    assert (
        "| sim (ecapa) | ↓ | 0.800 [0.790, 0.810] | 0.600 [0.590, 0.610] | 0.100† [0.090, 0.110] |" in output
    )
    assert "| leak % (ecapa) | → 50.0 chance 2.0 | - | - | 25.0† [24.0, 26.0] |" in output
    assert "| drift | ↑ | - | - | 2.00e-06 [1.00e-06, 3.00e-06] |" in output


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0, 0.1])
def test_people_see_failures_only_if_there_are_any_and_never_the_mean_wer(format, share):
    extra = [figure("guard", share, "failures", judge=""), figure("guard", 0.1, "wer-mean")]
    output = text([run(extra=extra)], format)
    assert ("failures" in output) == (format == "csv" or share > 0)
    assert ("wer-mean" in output) == (format == "csv")


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_the_caption_says_what_the_figures_rest_on(format):
    basis = {"weights": "random", "speech": "synthetic", "closed_set": True}
    output = text(
        [run(notes=["Shared.", "Flat reward."], **basis), run("trus", notes=["Shared."], **basis)], format
    )
    for phrase in (
        "Random weights",
        "synthetic speech",
        "Closed-set",
        "whisper-english",
        "guard: Flat reward.",
    ):
        assert phrase in output
    assert output.count("Shared.") == 1


@pytest.mark.parametrize("width", [20, 60, 80, 100, 250])
def test_no_number_is_cut_in_any_terminal(width, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    runs = [run(f"method-{n}" * (1 + 5 * (n == 0)), n - 0.5) for n in range(6)]
    output = text(runs, "rich", width)
    for n in range(6):
        assert f"{n - 0.5:.3f}" in output
        assert f"[{n - 0.51:.3f}, {n - 0.49:.3f}]" in output
    assert "…" not in output
    assert max(map(cell_len, output.splitlines())) <= max(width, 60)


def test_colour_is_given_only_on_request():
    tables = build_tables([run()])
    assert "\x1b[" in render(tables, "rich", colour=True)
    assert "\x1b" not in render(tables, "rich")


AWKWARD = r"=[red]<b>&_%|*a*\:smile:$"


def awkward_run():
    extra = [figure(AWKWARD, 0.2, AWKWARD, judge=AWKWARD)]
    return run(AWKWARD, extra=extra, benchmark=AWKWARD, notes=[AWKWARD, "1. a\nb\x1b"])


def test_text_stays_text_in_the_terminal():
    output = text([awkward_run()], "rich")
    assert output.count(AWKWARD) == 5
    assert "\x1b" not in output


def test_text_stays_text_in_markdown():
    page = MarkdownIt("commonmark").enable("table").render(text([awkward_run()]))
    assert page.count(html.escape(AWKWARD)) == 5
    assert "<li>1. a b</li>" in page


def test_text_stays_text_in_latex():
    escaped = r"={[}red{]}\textless{}b\textgreater{}\&\_\%\textbar{}{*}a{*}\textbackslash{}:smile:\$"
    output = text([awkward_run()], "latex")
    assert output.count(escaped) == 5
    assert output.isascii()


@pytest.mark.parametrize("name", [AWKWARD, "+1", "-1", "@a", " =1", "\ra", '=a,"b"\nc'])
def test_text_is_never_a_formula_in_csv(name):
    assert records(run(name))[-1]["method"] == f"'{name}"


def test_latex_rows_match_their_columns():
    output = text([run(), run("trus", -0.2)], "latex")
    tabulars = re.findall(r"\\begin\{tabular\}\{(\w+)\}\n\\toprule\n(.*?)\\bottomrule", output, re.DOTALL)
    assert [columns for columns, _ in tabulars] == ["llrrr", "llr"]
    for columns, body in tabulars:
        assert [line.count("&") + 1 for line in body.splitlines() if line.endswith("\\\\")] == [
            len(columns)
        ] * 2
    assert "$-$0.200" in output


def test_an_unknown_format_is_named():
    with pytest.raises(UnlearnbenchError, match=r"'html'.*markdown"):
        render([], "html")


def test_tables_import_no_heavy_library():
    script = "import sys, unlearnbench.table_formats; print({'torch', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
