"""The search for the steering: one group of candidates an update, all in one batch."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from pydantic import JsonValue
from torch import Tensor

from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Conditioning
from unlearnbench.contracts.method import Task
from unlearnbench.devices import computing_in
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import sample
from unlearnbench.seeds import derive_seed
from unlearnbench.words import normalise
from unlearnbench_plugins.methods.guard.calibration import is_too_far, largest_scale
from unlearnbench_plugins.methods.guard.evolution import Ascent, estimated_gradient, perturbations
from unlearnbench_plugins.methods.guard.reward import MEASURES, Aim, impostor_levels, measure, reward_terms
from unlearnbench_plugins.methods.guard.settings import GuardSettings

_BALANCING_UPDATES = 8
# A term that hardly varies at first, as WER often does, must not be blown up by balancing.
_LEAST_SPREADS = torch.tensor([0.02, 0.1, 0.1])
_FLAT_AFTER, _FLAT_SHARE = 30, 0.1
_CURVE = ("reward", "gap", *MEASURES)


def is_flat(gaps: Tensor) -> bool:
    """Whether the distance to the impostor level fell by under a tenth between the first and last third."""
    third = len(gaps) // 3
    first, last = gaps[:third].mean(), gaps[-third:].mean()
    return bool(last > 0.1 and first - last < _FLAT_SHARE * first)


@dataclass(frozen=True)
class Search:
    task: Task
    settings: GuardSettings
    prepared: Mapping[str, Tensor]

    def steering(self, points: Tensor) -> Tensor:
        """Points of the search (..., size) as steering (..., blocks, width)."""
        points = self.prepared.get("scale", 1) * points
        if "directions" in self.prepared:
            return torch.tensordot(points, self.prepared["directions"], dims=1)
        return points.unflatten(-1, self.prepared["origin"].shape)

    def baseline_quality(self) -> Tensor:
        """U0: the unmodified backbone's mean quality on requests like those of the search."""
        clips = self.task.progress.track(range(self.settings.baseline_clips), "GUARD: measuring the baseline")
        measured = [self.attempt(self.prepared["origin"][None], "baseline", clip)[0] for clip in clips]
        return torch.cat(measured)[:, MEASURES.index("mos")].mean()

    def calibrated_scale(self) -> Tensor:
        """The factor on the directions at which random candidates begin to cost quality."""
        task, settings = self.task, self.settings
        if "directions" not in self.prepared or settings.scale:
            return torch.tensor(settings.scale or 1.0)

        def too_far(scale: float, number: int) -> bool:
            seed = derive_seed(task.seed, "calibration", number)
            points = perturbations(settings.candidates, len(self.prepared["directions"]), False, seed)
            points[0] = 0
            measured, aim = self.attempt(
                self.steering(scale * settings.sigma * points), "calibration", number
            )
            return is_too_far(measured, aim.impostor_level)

        return torch.tensor(largest_scale(too_far, task.progress))

    def run(self, saved: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, JsonValue]]:
        """The steering and the records' report, resuming from what `saved` holds."""
        task, settings = self.task, self.settings
        size = len(self.prepared.get("directions", self.prepared["origin"].flatten()))
        ascent = Ascent(size, settings.learning_rate, part(saved, "ascent."))
        curve = saved.get("curve", torch.empty(0, len(_CURVE)))
        variances, total = saved.get("variances", torch.empty(0, 3)), saved.get("total", torch.zeros(size))
        averaged = max(1, round(settings.averaged_share * settings.updates))
        for update in task.progress.track(range(len(curve), settings.updates), "GUARD: searching"):
            noise = perturbations(
                settings.candidates, size, settings.mirrored, derive_seed(task.seed, "noise", update)
            )
            measured, aim = self.attempt(
                self.steering(ascent.point + settings.sigma * noise), "update", update
            )
            level = aim.impostor_level if settings.aim == "impostor" else -1.0
            terms = reward_terms(measured, level, float(self.prepared["baseline_quality"]))
            variances = torch.cat([variances, terms.var(0, keepdim=True)])[:_BALANCING_UPDATES]
            rewards = terms @ self._weights(variances)
            ascent.step(estimated_gradient(rewards, noise, settings.sigma))
            if update >= settings.updates - averaged:
                total = total + ascent.point
            gap = (measured[:, :1] - aim.impostor_level).abs().mean(0)
            row = torch.cat([rewards.mean(0, keepdim=True), gap, measured.mean(0)])
            curve = torch.cat([curve, row[None]])
            state = prefixed(self.prepared, "prepared.") | prefixed(ascent.state(), "ascent.")
            task.checkpoint.save(state | {"curve": curve, "variances": variances, "total": total})
            if update + 1 == _FLAT_AFTER and is_flat(curve[:, 1]):
                task.progress.say(
                    f"GUARD's reward is flat: after {_FLAT_AFTER} updates, similarity is still "
                    f"{curve[-10:, 1].mean():.2f} from the impostor level. "
                    "Try a larger method.learning_rate or method.anonymity_weight."
                )
        report: dict[str, JsonValue] = {
            "curve": {
                name: [round(value, 4) for value in column]
                for name, column in zip(_CURVE, curve.T.tolist(), strict=True)
            },
            "flat": len(curve) >= _FLAT_AFTER and is_flat(curve[:, 1]),
            "baseline_quality": float(self.prepared["baseline_quality"]),
            "scale": float(self.prepared.get("scale", 1)),
            "weights": self._weights(variances).tolist() if len(variances) else None,
        }
        return self.steering(total / averaged), report

    def _weights(self, variances: Tensor) -> Tensor:
        settings = self.settings
        weights = torch.tensor([settings.anonymity_weight, settings.wer_weight, settings.quality_weight])
        return weights / variances.mean(0).sqrt().maximum(_LEAST_SPREADS) if settings.balance else weights

    def attempt(self, steering: Tensor, stage: str, number: int) -> tuple[Tensor, Aim]:
        """Speak one request with each steering, from the same noise, and measure the results."""
        task, seed = self.task, derive_seed(self.task.seed, stage, number)
        conditioning, aim = self._request(stage, number, seed)
        backbone, settings = task.backbone, self.settings
        with computing_in(settings.precision, backbone.device):
            states = sample(
                backbone, conditioning, seed, steering.to(backbone.device), settings.steer_unconditional
            )
        waveforms = backbone.vocode(states, conditioning, seed)
        return measure(waveforms, backbone.sample_rate, aim, task.judges), aim

    def _request(self, stage: str, number: int, seed: int) -> tuple[Conditioning, Aim]:
        """Forget speakers take turns, in a new order each round."""
        task, draw = self.task, random.Random(seed)
        round, turn = divmod(number, len(task.forget))
        order = sorted(range(len(task.forget)), key=lambda index: derive_seed(task.seed, stage, round, index))
        speaker, utterances = list(task.forget.items())[order[turn]]
        prompt, *others = draw.sample(list(utterances), len(utterances))
        texts = (
            " ".join(utterance.text.split()[: self.settings.text_words]) for utterance in (*others, prompt)
        )
        if not (text := next(filter(normalise, texts), None)):
            raise UnlearnbenchError(f"The training texts of the speaker {speaker} hold no words.")
        prototypes = self.prepared["prototypes"]
        aim = Aim(prototypes[order[turn]], float(impostor_levels(prototypes)[order[turn]]), text)
        return task.backbone.condition(task.prompter(prompt), text, seed), aim
