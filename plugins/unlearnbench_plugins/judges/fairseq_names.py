"""transformers' names for the tensors of a wav2vec 2.0 or WavLM model that fairseq's code saved."""

from collections.abc import Mapping

from torch import Tensor

from unlearnbench_plugins.judges.loading import WEIGHT_NORM_RENAMES, rename

_RENAMES = (
    (r"^layer_norm", "feature_projection.layer_norm"),
    (r"^post_extract_proj", "feature_projection.projection"),
    (r"^mask_emb", "masked_spec_embed"),
    (r"(conv_layers\.\d+)\.0", r"\1.conv"),
    (r"(conv_layers\.\d+)\.2(\.1)?", r"\1.layer_norm"),
    (r"pos_conv\.0", "pos_conv_embed.conv"),
    *WEIGHT_NORM_RENAMES,
    ("self_attn_layer_norm", "layer_norm"),
    ("self_attn", "attention"),
    ("grep_linear", "gru_rel_pos_linear"),
    ("grep_a", "gru_rel_pos_const"),
    ("relative_attention_bias", "rel_attn_embed"),
    ("fc1", "feed_forward.intermediate_dense"),
    ("fc2", "feed_forward.output_dense"),
)


def from_fairseq(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Rename the tensors under `prefix`, which they keep, and pass the others through."""
    return {
        prefix + rename(name.removeprefix(prefix), _RENAMES) if name.startswith(prefix) else name: tensor
        for name, tensor in tensors.items()
    }
