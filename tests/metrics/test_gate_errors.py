from metrics.evidence import measure

from unlearnbench.contracts.metric import GateDecision


def test_misses_and_false_alarms():
    fired = {"forget": [True, True, True, False], "retain": [True, False], "unheard": [False]}
    gate = [
        GateDecision(f"{split}{n}", split, split, one)
        for split in fired
        for n, one in enumerate(fired[split])
    ]
    assert {key: (one.value, one.judge) for key, one in measure("gate", [], gate=gate).items()} == {
        ("gate-miss", "forget"): (0.25, ""),
        ("gate-false-alarm", "retain"): (0.5, ""),
        ("gate-false-alarm", "unheard"): (0, ""),
    }


def test_a_system_without_a_gate_has_no_figures():
    assert measure("gate", []) == {}
