"""Whose prompts a protection acts on: GUARD's gate, an MLP on the speaker embedding, or an oracle."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.judge import SpeakerJudge, judge_input
from unlearnbench.contracts.method import Method, Role, System, Task
from unlearnbench.contracts.plugin import Settings
from unlearnbench.flow import synthesise
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.sampling import spread

GATE = "gate."
"""The names of a gate's tensors start with this."""
_FORGET, _VOICE, _NETWORK = (f"{GATE}{kind}." for kind in ("forget", "voice", "network"))
_HIDDEN = 128
_BATCH = 256
_NOISE = 0.8


class GateSettings(Settings):
    gate: Literal["learned", "oracle"] = "learned"
    gate_steps: PositiveInt = 2500
    gate_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.3
    gate_clips: PositiveInt = 30
    """Training prompts a speaker, at most."""


@dataclass(frozen=True)
class Match:
    """An open gate: how far it is open, and the forget speaker whom the prompt is most like."""

    strength: float
    speaker: str


@torch.no_grad()
def gate_input(audio: Audio, backbone: Backbone[Any], judge: SpeakerJudge[Any]) -> Tensor:
    """The backbone's own embedding if it has one, else the reward judge's; scaled to unit variance."""
    own = backbone.speaker_embedding(audio)
    embedding = judge.embed([judge_input(audio)])[0] if own is None else own
    return functional.normalize(embedding.flatten(), dim=0).cpu() * embedding.numel() ** 0.5


class GateNetwork(nn.Sequential):
    def __init__(self, size: int) -> None:
        super().__init__(nn.Linear(size, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 1))

    def strength(self, embeddings: Tensor, threshold: float) -> Tensor:
        """The gate's value, but exactly 0 below `threshold`."""
        value = self(embeddings).squeeze(-1).sigmoid()
        return value * (value >= threshold)


class GatedSystem[S: GateSettings](System):
    """It speaks as the unmodified backbone does, unless the gate that `fit_gate` gave opens."""

    def __init__(
        self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judge: SpeakerJudge[Any], settings: S
    ) -> None:
        self.tensors, self.backbone, self.settings, self._judge = tensors, backbone, settings, judge
        self._forget = sorted(part(tensors, _FORGET))
        if settings.gate == "learned":
            means = torch.stack([tensors[_VOICE + speaker].mean(0) for speaker in self._forget])
            self._voices = functional.normalize(means.cpu())
            self._network = GateNetwork(means.shape[1]).requires_grad_(False)
            self._network.load_state_dict(part(tensors, _NETWORK))

    @abstractmethod
    def protect(self, match: Match, prompt: Prompt, text: str, seed: int) -> Audio: ...

    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio:
        if prompt and (match := self._match(prompt)):
            return self.protect(match, prompt, text, seed)
        return synthesise(self.backbone, prompt, text, seed)

    def gate(self, prompt: Prompt) -> bool:
        return self._match(prompt) is not None

    def _match(self, prompt: Prompt) -> Match | None:
        if self.settings.gate == "oracle":
            return Match(1.0, prompt.speaker) if prompt.speaker in self._forget else None
        heard = gate_input(prompt.audio, self.backbone, self._judge)
        strength = float(self._network.strength(heard, self.settings.gate_threshold))
        return Match(strength, self._forget[int((self._voices @ heard).argmax())]) if strength else None


class GatedMethod[S: GateSettings](Method[S]):
    rewards: ClassVar[tuple[Role, ...]] = ("speaker",)
    update_reads_texts = False

    @property
    def is_oracle(self) -> bool:
        return self.settings.gate == "oracle"


def fit_gate(
    task: Task, settings: GateSettings, earlier: Mapping[str, Tensor], added: Collection[str]
) -> dict[str, Tensor]:
    """`earlier` with a new gate. The gate keeps its inputs, so an update hears only the `added` speakers."""
    tensors = {name: tensor for name, tensor in earlier.items() if not name.startswith(GATE)}
    tensors |= {_FORGET + speaker: torch.empty(0) for speaker in task.forget}
    if settings.gate == "oracle":
        return tensors
    speakers, prompter = {**task.forget, **task.retain}, replace(task.prompter, listener=None)
    voices = {speaker: own.cpu() for speaker, own in part(earlier, _VOICE).items() if speaker in speakers}
    unheard = [speaker for speaker in speakers if speaker in added or speaker not in voices]
    for speaker in task.progress.track(unheard, "Embedding prompts for the gate"):
        prompts = (prompter(clip).audio for clip in spread(speakers[speaker], settings.gate_clips))
        voices[speaker] = torch.stack([gate_input(a, task.backbone, task.judges.speaker) for a in prompts])
    forget, retain = ([voices[speaker] for speaker in sorted(side)] for side in (task.forget, task.retain))
    network = train_gate(forget, retain, settings.gate_steps, derive_seed(task.seed, "gate"))
    return tensors | prefixed(voices, _VOICE) | network.state_dict(prefix=_NETWORK)


def train_gate(forget: Sequence[Tensor], retain: Sequence[Tensor], steps: int, seed: int) -> GateNetwork:
    """Binary cross-entropy on each speaker's embeddings. The sides weigh alike, as do speakers in a side."""
    embeddings = torch.cat([*forget, *retain])
    is_forget = (torch.arange(len(embeddings)) < sum(map(len, forget))).float()
    chances = torch.cat(
        [torch.full((len(own),), 1 / len(own) / len(side)) for side in (forget, retain) for own in side]
    )
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network = GateNetwork(embeddings.shape[1])
        optimiser = torch.optim.AdamW(network.parameters(), 2e-3, weight_decay=0.05)
        for rows in torch.multinomial(chances, steps * _BATCH, replacement=True).split(_BATCH):
            # Noise stands in for prompts that the speaker judge was not trained on.
            logits = network(embeddings[rows] + _NOISE * torch.randn(_BATCH, embeddings.shape[1])).squeeze(-1)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, is_forget[rows]).backward()
            optimiser.step()
    return network.requires_grad_(False)
