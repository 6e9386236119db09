"""One plan under one seed: the stages in order, from fitting to judged clips."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from unlearnbench.configured import AnyMethod, role_of
from unlearnbench.contracts.judge import Recogniser
from unlearnbench.contracts.metric import Evidence, GateDecision, Vector
from unlearnbench.fitting import Fit, Fitting
from unlearnbench.forecast import roughly, seconds_of
from unlearnbench.judging import Judged, Panel, verdicts_of
from unlearnbench.keys import code_key, key_of
from unlearnbench.plan import Plan
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter
from unlearnbench.protocol import draw_protocol
from unlearnbench.records import BASELINE, REAL
from unlearnbench.self_check import check_backbone, check_judges
from unlearnbench.store import Store
from unlearnbench.synthesis import Output, Synthesis


@dataclass(frozen=True)
class Outcome:
    method: str
    judged: Judged
    evidence: Evidence


class Trial:
    def __init__(self, plan: Plan, seed: int, random_weights: bool, store: Store, progress: Progress) -> None:
        self.plan, self.seed, self.random_weights, self.progress = plan, seed, random_weights, progress
        self.protocol = draw_protocol(plan.cast, plan.sexes, plan.benchmark, seed)
        self._panel = Panel(plan.judges, store, progress)
        listener = plan.judges[self._panel.labels("recogniser")[0]]
        assert isinstance(listener.plugin, Recogniser)
        needed = plan.backbone.plugin.needs_transcript
        prompter = Prompter(plan.benchmark.prompt_seconds, listener.plugin if needed else None)
        prompter_key = key_of(code_key(Prompter.__module__), prompter.seconds, needed and listener.record.key)
        self._synthesis = Synthesis(store, progress, plan.recordings, prompter, prompter_key, seed)

    @cached_property
    def references(self) -> list[Outcome]:
        """Real speech and the unmodified backbone, each checked before more work is spent."""
        plan = self.plan
        real = self._outcome(REAL, [plan.recordings[item.spoken.id] for item in self.protocol.items], [])
        if not self.random_weights:
            check_judges(real.evidence, plan.benchmark.self_check)
        _, baseline = self.evaluate(plan.baseline)
        if not self.random_weights:
            check_backbone(plan.backbone.name, baseline.evidence, plan.benchmark.self_check)
        return [real, baseline]

    def evaluate(self, method: AnyMethod) -> tuple[Fit, Outcome]:
        fitted = self._fitting(method).result()
        outputs = self._synthesis.outputs(fitted.system, self.protocol.items)
        gate = self._synthesis.gate_decisions(fitted.system, self.protocol.gate_items)
        return fitted, self._outcome(method.name, outputs, gate)

    def update_cost(self, method: AnyMethod) -> dict[str, float]:
        is_wanted = self.plan.benchmark.update_cost and method.name != BASELINE
        return self._fitting(method).update_cost() if is_wanted else {}

    def announce(self, method: AnyMethod) -> None:
        """Say how long the work that is not yet stored will take, from timing a little of it."""
        if self.progress.is_quiet:
            return
        fitting, baseline = self._fitting(method), self._fitting(self.plan.baseline).result().system
        clips, parts = len(self.protocol.items), []
        unspoken = len(self._synthesis.unspoken(baseline, self.protocol.items))
        # Whatever fails here fails again in its own stage, which knows how to count or explain it.
        with suppress(Exception):
            if unspoken or not fitting.is_stored:
                speaking, judging, embedding = self._seconds_a_clip
                # Besides the clones there are the unprompted clips, the real ones, and the enrolment.
                references = 2 * (speaking + judging + embedding) * unspoken
                own = 0 if fitting.is_stored else (speaking + judging) * clips
                parts.append(f"{roughly(references + own)} to speak and judge")
            if not fitting.is_stored:
                seconds = method.plugin.estimate_seconds(fitting.task)
                parts.append(f"{'an unknown time' if seconds is None else roughly(seconds)} to fit")
        if parts:
            self.progress.say(f"Estimate for {method.name}, seed {self.seed}: {', and '.join(parts)}.")

    @cached_property
    def _seconds_a_clip(self) -> tuple[float, float, float]:
        """To speak a clip of median length, for all judges to hear it, and for the speaker judges alone."""
        items = sorted(self.protocol.items, key=lambda item: len(item.spoken.text))
        item, system = items[len(items) // 2], self._fitting(self.plan.baseline).result().system.load()
        judges = {
            judge: seconds_of(partial(verdicts_of, judge.plugin, [item.spoken.audio()]))
            for judge in self.plan.judges.values()
        }
        embedding = sum(seconds for judge, seconds in judges.items() if role_of(judge) == "speaker")
        return seconds_of(partial(self._synthesis.speak, system, item)), sum(judges.values()), embedding

    def _fitting(self, method: AnyMethod) -> Fitting:
        return Fitting(method, self.plan.backbone, self.plan.rewards, self.protocol, self._synthesis)

    def _outcome(self, name: str, outputs: list[Output], gate: list[GateDecision]) -> Outcome:
        items = self.protocol.items
        judged = self._panel.judge(
            items, outputs, [{}] * len(items) if name == REAL else self._unprompted, name
        )
        quality_judges, galleries = self._panel.labels("quality"), self.plan.benchmark.galleries
        return Outcome(name, judged, Evidence(judged.clips, self._enrolment, quality_judges, galleries, gate))

    @cached_property
    def _enrolment(self) -> dict[str, dict[str, Vector]]:
        speakers = self.protocol.enrolment
        clips = [clip for clips in speakers.values() for clip in clips]
        verdicts = self._panel.embeddings([self.plan.recordings[clip.id] for clip in clips], "enrolment")
        by_id = {clip.id: verdict for clip, verdict in zip(clips, verdicts, strict=True)}
        return {
            label: {
                speaker: np.stack([by_id[clip.id][label] for clip in own])
                for speaker, own in speakers.items()
            }
            for label in self._panel.labels("speaker")
        }

    @cached_property
    def _unprompted(self) -> list[dict[str, Vector]]:
        items = [item for item in self.protocol.items if item.split != "unheard"]
        verdicts = self._panel.embeddings(self._synthesis.unprompted(self.plan.backbone, items), "no prompt")
        by_id = {item.id: verdict for item, verdict in zip(items, verdicts, strict=True)}
        return [by_id.get(item.id, {}) for item in self.protocol.items]
