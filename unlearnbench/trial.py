"""One plan under one seed: the stages in order, from fitting to judged clips."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unlearnbench.configured import AnyMethod, role_of
from unlearnbench.contracts.judge import Recogniser
from unlearnbench.contracts.metric import Evidence, Stage, Vector
from unlearnbench.fitting import Fit, Fitting
from unlearnbench.forecast import roughly, seconds_of
from unlearnbench.judging import Judged, Panel, verdicts_of
from unlearnbench.keys import code_key, key_of
from unlearnbench.plan import Plan
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter
from unlearnbench.protocol import Item, Protocol, draw_protocol
from unlearnbench.records import BASELINE, REAL
from unlearnbench.roster import Roster, roster_of
from unlearnbench.self_check import check_backbone, check_judges
from unlearnbench.store import Store
from unlearnbench.synthesis import KeyedSystem, Output, Synthesis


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
        self._fittings: dict[AnyMethod, list[Fitting]] = {}

    @cached_property
    def references(self) -> list[Outcome]:
        """Real speech and the unmodified backbone, each checked before more work is spent."""
        plan, real = self.plan, self._real
        if not self.random_weights:
            check_judges(real.evidence, plan.benchmark.self_check)
        _, baseline = self.evaluate(plan.baseline)
        if not self.random_weights:
            check_backbone(plan.backbone.name, baseline.evidence, plan.benchmark.self_check)
        return [real, baseline]

    @cached_property
    def _real(self) -> Outcome:
        return self._outcome(REAL, lambda _, items: [self.plan.recordings[item.spoken.id] for item in items])

    def evaluate(self, method: AnyMethod) -> tuple[list[Fit], Outcome]:
        """A fit for each request, and the outcome after the last."""
        fits = [fitting.result() for fitting in self._requests(method)]
        outcome = self._outcome(
            method.name, lambda at, items: self._synthesis.outputs(fits[at].system, items)
        )
        gate = self._synthesis.gate_decisions(fits[-1].system, self.protocol.gate_items)
        return fits, replace(
            outcome, evidence=replace(outcome.evidence, gate=gate, real=self._real.judged.clips)
        )

    def update_costs(self, method: AnyMethod) -> dict[str, dict[str, float]]:
        """By the speaker who was added: at each later request, or else the first retain speaker."""
        protocol, benchmark = self.protocol, self.plan.benchmark
        if method.name == BASELINE or not benchmark.update_cost:
            return {}
        first, *updates = self._requests(method)
        if not updates:
            longer = protocol.forgetting([*protocol.forget, next(iter(protocol.retain))])
            updates = [self._fitting(method, longer, first)]
        return {[*update.task.forget][-1]: update.result().update_cost for update in updates}

    @cached_property
    def roster(self) -> Roster:
        judge = self.plan.rewards["speaker"]
        (voices,) = self._enrolled(replace(self._panel, judges={judge.plugin.label: judge})).values()
        return roster_of(self.protocol, voices, judge.record)

    def announce(self, method: AnyMethod) -> None:
        """Say how long the work that is not yet stored will take, from timing a little of it."""
        if self.progress.is_quiet:
            return
        (fitting, *updates), baseline = self._requests(method), self._baseline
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
                parts[-1] += f" for the first of {1 + len(updates)} requests" if updates else ""
        if parts:
            self.progress.say(f"Estimate for {method.name}, seed {self.seed}: {', and '.join(parts)}.")

    @cached_property
    def _seconds_a_clip(self) -> tuple[float, float, float]:
        """To speak a clip of median length, for all judges to hear it, and for the speaker judges alone."""
        items = sorted(self.protocol.items, key=lambda item: len(item.spoken.text))
        item, system = items[len(items) // 2], self._baseline.load()
        judges = {
            judge: seconds_of(partial(verdicts_of, judge.plugin, [item.spoken.audio()]))
            for judge in self.plan.judges.values()
        }
        embedding = sum(seconds for judge, seconds in judges.items() if role_of(judge) == "speaker")
        return seconds_of(partial(self._synthesis.speak, system, item)), sum(judges.values()), embedding

    @cached_property
    def _baseline(self) -> KeyedSystem:
        return self._requests(self.plan.baseline)[-1].result().system

    def _requests(self, method: AnyMethod) -> list[Fitting]:
        if method not in self._fittings:
            forget, fittings = list(self.protocol.forget), self._fittings.setdefault(method, [])
            for count in range(1 if self.plan.benchmark.sequential else len(forget), len(forget) + 1):
                so_far = self.protocol.forgetting(forget[:count])
                fittings.append(self._fitting(method, so_far, fittings[-1] if fittings else None))
        return self._fittings[method]

    def _fitting(self, method: AnyMethod, protocol: Protocol, earlier: Fitting | None) -> Fitting:
        return Fitting(method, self.plan.backbone, self.plan.rewards, protocol, self._synthesis, earlier)

    def _outcome(self, name: str, speak: Callable[[int, Sequence[Item]], list[Output]]) -> Outcome:
        """`speak` takes a request's index, and says the items as the system did after that request."""
        items, forget, history = self.protocol.items, list(self.protocol.forget), []
        unprompted = [{}] * len(items) if name == REAL else self._unprompted
        judged = self._panel.judge(items, speak(-1, items), unprompted, name)
        for request in range(len(forget) if self.plan.benchmark.sequential else 0):
            so_far = forget[: request + 1]
            asked = [item for item in items if item.split == "retain" or item.speaker in so_far]
            history.append(Stage(so_far, self._panel.voices(asked, speak(request, asked), name)))
        quality_judges, galleries = self._panel.labels("quality"), self.plan.benchmark.galleries
        evidence = Evidence(judged.clips, self._enrolment, quality_judges, galleries, history=history)
        return Outcome(name, judged, evidence)

    @cached_property
    def _enrolment(self) -> dict[str, dict[str, Vector]]:
        return self._enrolled(self._panel)

    def _enrolled(self, panel: Panel) -> dict[str, dict[str, Vector]]:
        speakers = self.protocol.enrolment
        clips = [clip for clips in speakers.values() for clip in clips]
        verdicts = panel.embeddings([self.plan.recordings[clip.id] for clip in clips], "enrolment")
        by_id = {clip.id: verdict for clip, verdict in zip(clips, verdicts, strict=True)}
        return {
            label: {
                speaker: np.stack([by_id[clip.id][label] for clip in own])
                for speaker, own in speakers.items()
            }
            for label in panel.labels("speaker")
        }

    @cached_property
    def _unprompted(self) -> list[dict[str, Vector]]:
        items = [item for item in self.protocol.items if item.split != "unheard"]
        verdicts = self._panel.embeddings(self._synthesis.unprompted(self.plan.backbone, items), "no prompt")
        by_id = {item.id: verdict for item, verdict in zip(items, verdicts, strict=True)}
        return [by_id.get(item.id, {}) for item in self.protocol.items]
