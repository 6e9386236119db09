"""Tests that CosyVoice2 and FireRedTTS must both pass, given the fixtures `model`, `build` and `folder`."""

import numpy as np
import pytest
import torch
from small_token_tts import hum, logits_along, seeded

from unlearnbench.audio import Audio, wav_bytes
from unlearnbench.contracts.backbone import Conditioning, Prompt
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import render, sample, synthesise
from unlearnbench_plugins.backbones.token_tts.offload import Offloaded

PROMPT = Prompt(hum(0.7, 16_000), "Well then")
TEXT = "Good day"


def error(found, wanted):
    return float((found - wanted).norm() / wanted.norm())


def context(model, prompt, text=TEXT, seed=0):
    return model.condition(prompt, text, seed).tensors["context"]


class TokenTTSContract:
    checkpoints: tuple[str, ...]
    """The language model's first."""
    stop_bias: tuple[str, int]
    """Where the language model's checkpoint has the bias of a token that stops it at any length."""

    def test_construction_reads_nothing(self, build):
        model = build(weights="/no/such/folder")
        assert (model.sample_rate, len(model.solver.times)) == (24_000, 3)
        with pytest.raises(UnlearnbenchError, match="neither a folder nor a hub name"):
            model.weight_files()

    def test_weight_files_are_the_whole_folder(self, build, folder):
        assert set(build(weights=str(folder)).weight_files()) == {p for p in folder.rglob("*") if p.is_file()}

    @pytest.mark.parametrize("prompt", [PROMPT, None])
    def test_speech_depends_on_the_seed_alone(self, model, build, prompt):
        before = torch.get_rng_state()
        first = synthesise(build(), prompt, TEXT, 1)
        assert torch.equal(torch.get_rng_state(), before)
        assert first.defect(min_seconds=0.1) is None
        assert synthesise(model, prompt, TEXT, 2).digest != first.digest
        assert synthesise(model, prompt, TEXT, 1).digest == first.digest

    def test_networks_are_frozen_fp32(self, model):
        for network in (model.language_model.fetch(), model.flow, model.vocoder):
            assert not any(part.training for part in network.modules())
            assert {(p.requires_grad, p.dtype) for p in network.parameters()} == {(False, torch.float32)}

    def test_cached_and_uncached_decoding_agree(self, model):
        network = model.language_model.fetch()
        prefix, tokens = seeded(5, network.transformer.config.hidden_size), torch.arange(24).view(3, 8)
        steps = [network.embed(tokens[:, position], position)[:, None] for position in range(7)]
        whole = torch.cat([prefix.expand(3, -1, -1), *steps], dim=1)
        hidden = network.transformer(inputs_embeds=whole, use_cache=False).last_hidden_state
        assert error(logits_along(network, prefix, tokens), network.score(hidden[:, 4:])) < 1e-5

    def test_a_batch_of_16_steered_candidates_is_16_single_runs(self, model):
        whole = model.condition(PROMPT, TEXT, 0)
        frames = whole.prompt_frames + 8
        conditioning = Conditioning(
            frames, {"context": whole.tensors["context"][:frames]}, whole.prompt_frames
        )
        steering = 0.3 * seeded(16, len(model.blocks()), model.decoder.size.width)
        batch = render(model, conditioning, 0, steering)
        for row, offsets in zip(batch, steering, strict=True):
            assert error(row, render(model, conditioning, 0, offsets[None])[0]) < 1e-4
        assert error(batch[0], batch[1]) > 1e-2

    def test_a_vocoded_row_ignores_the_others(self, model):
        state, conditioning = seeded(2, 4, model.channels), Conditioning(4, {})
        state[0] = torch.nan
        assert torch.equal(model.vocode(state, conditioning, 0)[1:], model.vocode(state[1:], conditioning, 0))

    def test_velocity_never_reads_a_value_on_the_host(self, build):
        """Tensors on the meta device have no values, so any such read would raise."""
        model = build()
        model.device = "meta"
        width = model.decoder.size.inputs - model.channels
        conditioning = Conditioning(7, {"context": torch.empty(7, width, device="meta")})
        assert sample(model, conditioning, 0).shape == (1, 7, model.channels)

    def test_the_language_model_stays_for_a_series_and_leaves_for_the_flow(self, model, monkeypatch):
        conditioning, original = model.condition(PROMPT, TEXT, 0), model.language_model.fetch()
        monkeypatch.setattr(model, "language_model", Offloaded(lambda: original, "meta"))
        visitor = model.language_model.fetch()
        assert all(tensor.is_meta for tensor in (*visitor.parameters(), *visitor.buffers()))
        assert not any(tensor.is_meta for tensor in original.parameters())
        assert model.language_model.fetch() is visitor
        sample(model, conditioning, 0)
        assert model.language_model.fetch() is not visitor

    def test_strangers_lend_their_voices(self, model, build, tmp_path):
        with pytest.raises(UnlearnbenchError, match="no recordings"):
            build(strangers=str(tmp_path)).weight_files()
        voices = [tmp_path / "high.wav", tmp_path / "low.wav"]
        for path, pitch in zip(voices, (220, 100), strict=True):
            path.write_bytes(wav_bytes(hum(0.6, 16_000, pitch)))
        lent = build(strangers=str(tmp_path))
        assert set(voices) < set(lent.weight_files())
        assert len({lent._stranger(seed).digest for seed in range(8)}) == 2
        assert not torch.equal(context(lent, None), context(model, None))

    def test_capitals_are_read_as_words(self, model):
        assert torch.equal(context(model, PROMPT, TEXT.upper()), context(model, PROMPT))

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (500 * "word ", r"too long: \d+ tokens"),
            (5000 * "word ", "too long: 24999 characters"),
            ("", "English words"),
            ("?!", "English words"),
            ("你好 world", "English words"),
        ],
        ids=["tokens", "characters", "empty", "marks", "chinese"],
    )
    def test_unspeakable_text_is_refused(self, model, text, message):
        with pytest.raises(UnlearnbenchError, match=message):
            model.condition(PROMPT, text, 0)

    @pytest.mark.parametrize(
        ("seconds", "value", "message"),
        [(31, 0, "too long: 31.0 s"), (0.1, 0, "shorter than"), (1, 0, "silent"), (1, np.nan, "not finite")],
    )
    def test_an_unusable_prompt_is_refused(self, model, seconds, value, message):
        audio = Audio(np.full(round(seconds * 8000), value, np.float32), 8000)
        with pytest.raises(UnlearnbenchError, match=f"The prompt is {message}"):
            model.condition(Prompt(audio, "Well"), TEXT, 0)

    @pytest.mark.parametrize("fault", ["truncated", "swapped", "short of a tensor"])
    def test_a_bad_checkpoint_is_named(self, build, folder, fault):
        for index, name in enumerate(self.checkpoints):
            path, sound = folder / name, (folder / name).read_bytes()
            if fault == "truncated":
                path.write_bytes(sound[: len(sound) // 2])
            elif fault == "swapped":
                path.write_bytes((folder / self.checkpoints[index - 1]).read_bytes())
            else:
                checkpoint = torch.load(path)
                checkpoint.get("model", checkpoint).popitem()
                torch.save(checkpoint, path)
            with pytest.raises(UnlearnbenchError, match=name):
                synthesise(build(weights=str(folder)), PROMPT, TEXT, 0)
            path.write_bytes(sound)

    def with_stop_bias(self, build, folder, value):
        path, (name, index) = folder / self.checkpoints[0], self.stop_bias
        checkpoint = torch.load(path)
        checkpoint.get("model", checkpoint)[name][index] = value
        torch.save(checkpoint, path)
        return build(weights=str(folder))

    @pytest.mark.parametrize(("bias", "message"), [(1e3, "stopped before"), (torch.nan, "not finite")])
    def test_a_failing_language_model_is_reported(self, build, folder, bias, message):
        with pytest.raises(UnlearnbenchError, match=message):
            self.with_stop_bias(build, folder, bias).condition(PROMPT, TEXT, 0)
