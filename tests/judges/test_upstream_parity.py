"""Each stage against figures recorded from upstream's code: random weights, a synthetic signal."""

import pytest
import torch
import torch.nn.functional as F
from judges.checkpoints import RECORDS, layout_digest
from judges.signals import hum, outputs_of
from parity import relative_error

from unlearnbench_plugins.judges import campplus_network
from unlearnbench_plugins.judges.campplus_network import CamPlusPlusNetwork
from unlearnbench_plugins.judges.utmos import Utmos, UtmosNetwork
from unlearnbench_plugins.judges.wavlm_ecapa import WavLMEcapa
from unlearnbench_plugins.judges.wavlm_ecapa_network import WavLMEcapaNetwork

WAVLM = "feature_extract.model"


def stages_that_differ(name, judge):
    record = RECORDS[name]["test_size"]
    with outputs_of(judge.network, record["stages"].keys() - {"result"}) as found:
        found["result"] = (judge.score if name == "utmos" else judge.embed)([hum(record["seconds"])])
    return [
        stage for stage, wanted in record["stages"].items() if relative_error(found[stage], wanted) > 1e-4
    ]


@pytest.mark.parametrize("name", ["campplus", "wavlm-ecapa", "utmos"])
def test_every_stage_matches_upstream(name, judge_with_random_weights):
    assert stages_that_differ(name, judge_with_random_weights(name)) == []


@pytest.mark.parametrize(
    ("name", "size", "build"),
    [
        ("campplus", "real_size", lambda: CamPlusPlusNetwork(192)),
        ("campplus", "voxceleb_size", lambda: CamPlusPlusNetwork(512)),
        ("wavlm-ecapa", "real_size", lambda: WavLMEcapaNetwork(WavLMEcapa.config, WavLMEcapa.channels)),
        ("utmos", "real_size", lambda: UtmosNetwork(Utmos.config)),
    ],
)
def test_names_and_shapes_at_the_real_size_are_upstreams(name, size, build):
    with torch.device("meta"):
        assert layout_digest(build().state_dict()) == RECORDS[name][size]["renamed_layout_sha256"]


def setting(module, attribute, value):
    return lambda patch, network: patch.setattr(network.get_submodule(module), attribute, value)


def without(module):
    return setting(module, "forward", lambda frames: frames)


def constant(owner, attribute, value):
    return lambda patch, network: patch.setattr(owner, attribute, value)


def unnormalised_waveform(patch, network):
    layer_norm = F.layer_norm
    patch.setattr(F, "layer_norm", lambda x, shape, *rest: layer_norm(x, shape, *rest) if rest else x)


def last_state_before_the_norm(patch, network):
    model = network.get_submodule(WAVLM)
    forward = model.forward

    def wrong(*args, **kwargs):
        output = forward(*args, **kwargs)
        output.last_hidden_state = output.hidden_states[-1]
        return output

    patch.setattr(model, "forward", wrong)


def swapped_conditions(patch, network):
    swapped = {"domain_emb": network.judge_emb, "judge_emb": network.domain_emb}
    for name, parameter in swapped.items():
        patch.setitem(vars(network), name, parameter)


BREAKAGES = [
    ("campplus", "head", without("head.relu2")),
    ("campplus", "xvector.tdnn", without("xvector.tdnn.nonlinear.batchnorm")),
    ("campplus", "xvector.block1", constant(campplus_network, "_SEGMENT_FRAMES", 50)),
    ("campplus", "xvector.block2", without("xvector.transit1.nonlinear.relu")),
    ("campplus", "xvector.block3", without("xvector.block3.tdnnd16.nonlinear2.relu")),
    ("campplus", "xvector.transit3", without("xvector.transit3.nonlinear.batchnorm")),
    ("campplus", "xvector.stats", without("xvector.out_nonlinear.relu")),
    ("campplus", "result", setting("xvector.dense.flatten", "forward", lambda x: x.flatten(1).relu())),
    ("wavlm-ecapa", f"{WAVLM}.feature_extractor", unnormalised_waveform),
    ("wavlm-ecapa", f"{WAVLM}.feature_projection", without(f"{WAVLM}.feature_projection.layer_norm")),
    (
        "wavlm-ecapa",
        f"{WAVLM}.encoder.layers.0",
        setting(f"{WAVLM}.encoder.layers.0.attention", "max_distance", 1280),
    ),
    ("wavlm-ecapa", f"{WAVLM}.encoder", without(f"{WAVLM}.encoder.layer_norm")),
    ("wavlm-ecapa", "layer1", last_state_before_the_norm),
    ("wavlm-ecapa", "layer2", without("layer2.SE_Connect")),
    ("wavlm-ecapa", "layer3", setting("layer3.Res2Conv1dReluBn.convs.0", "dilation", (2,))),
    ("wavlm-ecapa", "layer4", without("layer4.Res2Conv1dReluBn.bns.6")),
    ("wavlm-ecapa", "pooling", constant(torch.Tensor, "tanh", torch.Tensor.relu)),
    ("wavlm-ecapa", "result", without("bn")),
    ("utmos", "wav2vec2.feature_extractor", without("wav2vec2.feature_extractor.conv_layers.0.layer_norm")),
    ("utmos", "wav2vec2.feature_projection", without("wav2vec2.feature_projection.layer_norm")),
    ("utmos", "wav2vec2.encoder", without("wav2vec2.encoder.layer_norm")),
    ("utmos", "blstm", swapped_conditions),
    ("utmos", "projection", without("projection.1")),
    ("utmos", "result", constant(torch.Tensor, "mean", torch.Tensor.amax)),
]


@pytest.mark.parametrize(("name", "stage", "spoil"), BREAKAGES, ids=[f"{n}-{s}" for n, s, _ in BREAKAGES])
def test_a_broken_stage_is_the_first_to_differ(name, stage, spoil, judge_with_random_weights, monkeypatch):
    judge = judge_with_random_weights(name)
    spoil(monkeypatch, judge.network)
    assert stages_that_differ(name, judge)[:1] == [stage]
