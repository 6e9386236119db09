"""Sample-guided and teacher-guided unlearning (arXiv 2507.20140)."""

from typing import Any

from unlearnbench.contracts.backbone import Backbone, Example
from unlearnbench.contracts.method import Task
from unlearnbench.flow import synthesise
from unlearnbench_plugins.methods.fine_tuning.examples import two_clips
from unlearnbench_plugins.methods.fine_tuning.loop import FineTuning
from unlearnbench_plugins.methods.fine_tuning.settings import FineTuningSettings


class Sgu(FineTuning[FineTuningSettings]):
    """After a forget speaker's prompt comes a random retain speaker's recording."""

    settings_type = FineTuningSettings

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        return None if backbone.has_examples else f"it learns from recordings, and {backbone.why_no_examples}"

    def forget_example(self, task: Task, seed: int) -> Example:
        voice, spoken = two_clips(task.forget, seed)[0], two_clips(task.retain, seed)[0]
        return task.backbone.example(task.prompter(voice), spoken.audio(), spoken.text, seed)


class Tgu(FineTuning[FineTuningSettings]):
    """After a forget speaker's prompt comes what the unmodified backbone says with no prompt."""

    settings_type = FineTuningSettings

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        is_direct = type(backbone).unprompted_example is not Backbone.unprompted_example
        return None if is_direct or backbone.has_examples else "this backbone makes no training examples"

    def forget_example(self, task: Task, seed: int) -> Example:
        backbone, (voice, spoken) = task.backbone, two_clips(task.forget, seed)
        prompt, text = task.prompter(voice), spoken.text
        direct = backbone.unprompted_example(prompt, text, seed)
        return direct or backbone.example(prompt, synthesise(backbone, None, text, seed), text, seed)
