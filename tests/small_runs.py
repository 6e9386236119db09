"""Settings under which every method but `retrain` finishes in moments."""

METHODS = ["guard", "trus", "sgu", "tgu", "negative-gradient", "kl", "finetune", "prompt-swap", "noise"]
SMALL_RUN = {
    "benchmark.forget": {"speakers": 1, "clips": 1},
    "benchmark.retain": {"speakers": 1, "clips": 1},
    "benchmark.unheard": [],
    "method.gate_threshold": 1e-30,  # a backbone's own random speaker encoder cannot drive a gate
    "method.gate_steps": 1,
    "method.updates": 2,
    "method.candidates": 2,
    "method.baseline_clips": 1,
    "method.probed_speakers": 3,
    "method.retain_speakers": 2,
    "method.tap": "feed-forward",
    "method.strangers": 1,
    "method.pool": 1,
    "method.steps": 1,
    "method.batch": 3,
    "method.forget_share": 0.5,
}
