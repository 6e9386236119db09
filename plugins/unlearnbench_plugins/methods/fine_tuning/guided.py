"""Sample-guided and teacher-guided unlearning (arXiv 2507.20140)."""

from typing import Any

from unlearnbench.contracts.backbone import Backbone, Example
from unlearnbench.contracts.method import Task
from unlearnbench.flow import synthesise
from unlearnbench_plugins.methods.fine_tuning.examples import two_clips
from unlearnbench_plugins.methods.fine_tuning.loop import FineTuning


class Sgu(FineTuning):
    """After a forget speaker's prompt comes a random retain speaker's recording."""

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        return None if backbone.has_examples else "it learns from recordings, which this backbone cannot take"

    def forget_example(self, task: Task, seed: int) -> Example:
        voice, spoken = two_clips(task.forget, seed)[0], two_clips(task.retain, seed)[0]
        return task.backbone.example(task.prompter(voice), spoken.audio(), spoken.text, seed)


class Tgu(FineTuning):
    """After a forget speaker's prompt comes what the unmodified backbone says with no prompt."""

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        is_direct = type(backbone).unprompted_example is not Backbone.unprompted_example
        return None if is_direct or backbone.has_examples else "this backbone makes no training examples"

    def forget_example(self, task: Task, seed: int) -> Example:
        backbone, (voice, spoken) = task.backbone, two_clips(task.forget, seed)
        prompt, text = task.prompter(voice), spoken.text
        direct = backbone.unprompted_example(prompt, text, seed)
        return direct or backbone.example(prompt, synthesise(backbone, None, text, seed), text, seed)
