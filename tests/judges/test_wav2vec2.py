import pytest
import torch
from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForPreTraining

from unlearnbench import UnlearnbenchError
from unlearnbench_plugins.judges.wav2vec2 import Wav2Vec2, Wav2Vec2Settings


@pytest.mark.parametrize("has_final_norm", [False, True])
def test_it_gives_the_mean_of_one_layer_from_a_file_in_the_hubs_layout(tmp_path, has_final_norm):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32, "conv_dim": [8] * 7}
    config = Wav2Vec2Config(num_hidden_layers=3, do_stable_layer_norm=has_final_norm, **sizes)
    whole = Wav2Vec2ForPreTraining(config).eval().requires_grad_(False)
    config.save_pretrained(tmp_path)
    old_names = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): tensor
        for name, tensor in whole.state_dict().items()
    }
    torch.save(old_names, tmp_path / "pytorch_model.bin")
    clip = 0.3 + 0.05 * torch.randn(9000)
    levelled = Wav2Vec2FeatureExtractor()(clip, sampling_rate=16_000, return_tensors="pt").input_values
    expected = whole.wav2vec2(levelled, output_hidden_states=True).hidden_states[2].mean(1)
    judge = Wav2Vec2(Wav2Vec2Settings(weights=str(tmp_path), layer=2))
    torch.testing.assert_close(judge.describe([clip]), expected, atol=1e-4, rtol=0)
    with pytest.raises(UnlearnbenchError, match=r"missing: encoder\.layers\.3"):
        Wav2Vec2(Wav2Vec2Settings(weights=str(tmp_path), layer=4)).describe([clip])
