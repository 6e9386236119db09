"""A corpus spoken by a backbone's built-in voices, for benchmarks that need no recordings."""

from functools import partial
from typing import Any

from unlearnbench.audio import Audio
from unlearnbench.benchmark import Benchmark
from unlearnbench.configured import AnyBackbone
from unlearnbench.contracts.backbone import Backbone
from unlearnbench.corpus import Corpus, Utterance, read_lines
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import render
from unlearnbench.keys import code_key, key_of
from unlearnbench.progress import Progress
from unlearnbench.seeds import derive_seed
from unlearnbench.store import Store
from unlearnbench.synthesis import required, speak_all


def speak_as(backbone: Backbone[Any], voice: str, text: str, seed: int) -> Audio:
    waveform = render(backbone, backbone.condition_voice(voice, text, seed), seed)[0]
    return Audio(waveform.cpu().numpy(), backbone.sample_rate)


def synthetic_corpus(benchmark: Benchmark, speaker: AnyBackbone, store: Store, progress: Progress) -> Corpus:
    assert benchmark.synthetic
    if not benchmark.texts:
        raise UnlearnbenchError(f"The benchmark {benchmark.name} is synthetic, so it needs a `texts` file.")
    backbone, clips = speaker.plugin, sum(benchmark.clips.model_dump().values())
    texts = [line.strip() for line in read_lines(benchmark.texts) if line.strip()]
    voices = backbone.voices()[: benchmark.synthetic.speakers]
    if len(voices) < benchmark.synthetic.speakers or len(texts) < clips:
        raise UnlearnbenchError(
            f"The benchmark {benchmark.name} needs {benchmark.synthetic.speakers} voices and {clips} texts, "
            f"but {speaker.name} has {len(backbone.voices())} voices, "
            f"and {benchmark.texts} has {len(texts)} texts."
        )

    script = [
        (f"{voice}-{clip:02}", voice, texts[(number * clips + clip) % len(texts)])
        for number, voice in enumerate(voices)
        for clip in range(clips)
    ]
    base = key_of(code_key(__name__), speaker.record.key)
    jobs = [
        (key_of(base, id, voice, text), partial(speak_as, backbone, voice, text, derive_seed(id)))
        for id, voice, text in script
    ]
    outputs = speak_all(jobs, store, progress, "Making the corpus")
    utterances = {
        id: Utterance(id, voice, text, required(output, f"the clip {id}").path)
        for (id, voice, text), output in zip(script, outputs, strict=True)
    }
    return Corpus(f"of {benchmark.name}", utterances, sexes={})
