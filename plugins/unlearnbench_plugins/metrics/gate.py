"""How often a method's gate lets a forget speaker through, or fires for anyone else."""

from collections.abc import Iterator

from unlearnbench.contracts.metric import Evidence, Metric, Observation, Series
from unlearnbench_plugins.metrics.splits import by_split


class GateErrors(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for split, decisions in by_split(evidence.gate):
            should_fire = split == "forget"
            errors = [Observation(one.id, one.speaker, float(one.fired != should_fire)) for one in decisions]
            yield Series(
                "gate-miss" if should_fire else "gate-false-alarm", split, "", errors, "lower", is_rate=True
            )
