"""SIM after each request of a sequential benchmark: do those who opted out earlier come back?"""

from collections.abc import Iterator

from unlearnbench.contracts.metric import Evidence, Metric, Series
from unlearnbench_plugins.metrics.similarity import similarities
from unlearnbench_plugins.metrics.voices import enrolled_voices


class SimilarityOverTime(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for voices in enrolled_voices(evidence):
            for stage in evidence.history:
                *earlier, newest = stage.opted_out
                groups = {
                    "newest-sim": [clip for clip in stage.clips if clip.speaker == newest],
                    "earlier-sim": [clip for clip in stage.clips if clip.speaker in earlier],
                    "sim": [clip for clip in stage.clips if clip.split == "retain"],
                }
                for name, clips in groups.items():
                    if clips:
                        yield similarities(f"{name}-after-{len(stage.opted_out)}", clips, voices)
