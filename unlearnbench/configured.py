"""Plugins built from names and settings, each with the record that identifies it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from unlearnbench.benchmark import JudgeChoice
from unlearnbench.contracts.backbone import Backbone
from unlearnbench.contracts.judge import FeatureJudge, Judge, QualityJudge, Recogniser, SpeakerJudge
from unlearnbench.contracts.method import Method, RewardJudges, Role
from unlearnbench.contracts.plugin import Plugin
from unlearnbench.devices import settled_precision
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.keys import class_key, file_digest, key_of
from unlearnbench.overrides import Tree, validated
from unlearnbench.records import JudgeRole, PluginRecord
from unlearnbench.registry import Kind, Registry

ROLES: Mapping[Role, type] = {"speaker": SpeakerJudge, "recogniser": Recogniser, "quality": QualityJudge}


@dataclass(frozen=True, eq=False)
class Configured[P: Plugin[Any]]:
    name: str
    plugin: P

    @cached_property
    def record(self) -> PluginRecord:
        """This is where weights are downloaded, so ask for it only after the quick checks."""
        weights: dict[str, str] = {}
        for path in self.plugin.weight_files():
            weights[path.name if path.name not in weights else f"{path.name}#{len(weights)}"] = file_digest(
                path
            )
        settings = self.plugin.settings.model_dump(mode="json")
        key = key_of(class_key(type(self.plugin)), settings, weights, self.plugin.device.partition(":")[0])
        return PluginRecord(name=self.name, settings=settings, weights=weights, key=key)


type AnyBackbone = Configured[Backbone[Any]]
type AnyMethod = Configured[Method[Any]]
type AnyJudge = Configured[Judge[Any]]


@dataclass(frozen=True)
class Builder:
    registry: Registry
    device: str

    def backbone(self, name: str, settings: Tree) -> AnyBackbone:
        return self._build("backbone", Backbone, name, settings, "backbone")

    def method(self, name: str, settings: Tree) -> AnyMethod:
        return self._build("method", Method, name, settings, "method")

    def judge(self, choice: JudgeChoice, prefix: str, contract: type = Judge) -> AnyJudge:
        return self._build("judge", contract, choice.plugin, choice.model_extra or {}, prefix)

    def rewards(self, choices: Mapping[str, JudgeChoice]) -> dict[Role, AnyJudge]:
        return {
            role: self.judge(choices[role], f"rewards.{role}", contract) for role, contract in ROLES.items()
        }

    def _build(self, kind: Kind, contract: type, name: str, settings: Tree, prefix: str) -> Configured[Any]:
        cls: Any = self.registry.load(kind, name)
        if not issubclass(cls, contract):
            raise UnlearnbenchError(
                f"The {kind} '{name}' cannot serve as {prefix}: it is no {contract.__name__}."
            )
        if missing := sorted(cls.__abstractmethods__):
            raise UnlearnbenchError(f"The {kind} '{name}' does not implement {', '.join(missing)}.")
        typed = validated(cls.settings_type, settings, prefix, f"the {kind} '{name}'")
        if hasattr(typed, "precision"):
            typed = typed.model_copy(update={"precision": settled_precision(typed.precision, self.device)})
        return Configured(name.lower(), cls(typed, self.device))


def role_of(judge: AnyJudge) -> JudgeRole:
    if isinstance(judge.plugin, FeatureJudge):
        return "features"
    return next(role for role, contract in ROLES.items() if isinstance(judge.plugin, contract))


def reward_judges(rewards: Mapping[Role, Configured[Any]]) -> RewardJudges:
    return RewardJudges(**{role: judge.plugin for role, judge in rewards.items()})
