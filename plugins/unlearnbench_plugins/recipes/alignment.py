"""Phone durations by Viterbi training of Gaussian phone models from a flat start."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import torch
import torchaudio
from numpy.typing import NDArray
from torch import Tensor

from unlearnbench_plugins.backbones.pocket.phones import PHONES, SILENCE, WORD_START
from unlearnbench_plugins.backbones.pocket.sound import MELS

_STATES = 3
_FITTING_UTTERANCES = 600
_BASES = sorted({phone.rstrip("012") for phone in PHONES})
_BASE_OF = np.array([_BASES.index(phone.rstrip("012")) for phone in PHONES])
_SHORTEST_PAUSE = 6
"""Mel frames. Without it, the closure of a stop would count as a pause."""


@dataclass(frozen=True)
class _Chain:
    """An utterance's states in order: `models` scores each, and a state may be entered from `entries`."""

    tokens: NDArray[np.int64]
    owners: NDArray[np.int64]
    models: NDArray[np.int64]
    entries: NDArray[np.int64]


def _chain(words: Sequence[Sequence[int]]) -> _Chain:
    tokens: list[int] = []
    models: list[int] = []
    owners, entries = [], []
    for position, word in enumerate(words):
        before_pause = len(models) - 1
        for place, token in enumerate([SILENCE, *word, *([SILENCE] if position == len(words) - 1 else [])]):
            between_words = position > 0 and place == 0
            for state in range(_SHORTEST_PAUSE if between_words else _STATES):
                skips_pause = position > 0 and place == 1 and state == 0
                entries.append(before_pause if skips_pause else len(models) - 1)
                models.append(_BASE_OF[token % WORD_START] * _STATES + state * (token != SILENCE))
                owners.append(len(tokens))
            tokens.append(token)
    return _Chain(*(np.array(values) for values in (tokens, owners, models, entries)))


@numba.njit(nogil=True)
def _best_path(scores: NDArray[np.float32], models: NDArray[np.int64], entries: NDArray[np.int64]) -> NDArray:
    frames, states = len(scores), len(models)
    best = np.full(states, -1e30)
    best[0] = 0.0
    back = np.zeros((frames, states), np.int8)
    for frame in range(1, frames):
        for state in range(states - 1, -1, -1):
            source = state
            if state and best[state - 1] > best[source]:
                source = state - 1
            if state and best[entries[state]] > best[source]:
                source = entries[state]
            best[state] = best[source] + scores[frame, models[state]]
            back[frame, state] = state - source
    path = np.full(frames, states - 1)
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = path[frame] - back[frame, path[frame]]
    return path


def _features(mel: Tensor) -> Tensor:
    cepstra = (mel @ torchaudio.functional.create_dct(13, MELS, "ortho").to(mel.device)).T
    slope = torchaudio.functional.compute_deltas(cepstra)
    features = torch.cat([cepstra, slope, torchaudio.functional.compute_deltas(slope)]).T
    return (features - features.mean(0)) / features.std(0)


def _flat_start(chain: _Chain, features: Tensor) -> NDArray[np.int64]:
    """Quiet frames are silence; the phones share the others equally."""
    loud = (features[:, 0] > -0.9).cpu().numpy()
    spoken = chain.models[chain.tokens[chain.owners] != SILENCE]
    place = (np.cumsum(loud) - 1) * len(spoken) // loud.sum()
    return np.where(loud, spoken[place], chain.models[0])


class _Gaussians:
    """One for each model, fitted to labelled frames."""

    def __init__(self, features: Tensor, labels: Tensor, full_covariance: bool) -> None:
        identity = torch.eye(features.shape[1], device=features.device)
        means, covariances = [], []
        for model in range(len(_BASES) * _STATES):
            members = features[labels == model]
            members = members if len(members) > 1 else features
            means.append(members.mean(0))
            covariances.append(members.T.cov() if full_covariance else members.var(0).diag())
        covariance, mean = torch.stack(covariances) + 0.03 * identity, torch.stack(means)
        precision = covariance.inverse()
        self._quadratic = -0.5 * precision.flatten(1)
        self._linear = (precision @ mean[..., None]).squeeze(-1)
        self._constant = -0.5 * ((self._linear * mean).sum(1) + covariance.logdet())

    def log_likelihoods(self, features: Tensor) -> NDArray[np.float32]:
        products = (features[:, :, None] * features[:, None]).flatten(1)
        return (products @ self._quadratic.T + features @ self._linear.T + self._constant).cpu().numpy()


def _best_paths(gaussians: _Gaussians, chains: Sequence[_Chain], features: Sequence[Tensor]) -> list[NDArray]:
    def best(chain: _Chain, frames: Tensor) -> NDArray:
        return _best_path(gaussians.log_likelihoods(frames), chain.models, chain.entries)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(best, chains, features))


def align(
    mels: Sequence[Tensor], transcripts: Sequence[Sequence[Sequence[int]]], rounds: int = 12
) -> list[tuple[Tensor, Tensor]]:
    """Each utterance's tokens, pauses included, and their durations. A transcript is words of tokens."""
    chains, features = [_chain(words) for words in transcripts], [_features(mel) for mel in mels]
    stride = max(1, len(mels) // _FITTING_UTTERANCES)
    some_chains, some_features = chains[::stride], features[::stride]
    labels = [_flat_start(chain, frames) for chain, frames in zip(some_chains, some_features, strict=True)]
    joined = torch.cat(some_features)
    for round in range(rounds):
        known = torch.from_numpy(np.concatenate(labels)).to(joined.device)
        gaussians = _Gaussians(joined, known, full_covariance=round >= rounds // 2)
        paths = _best_paths(gaussians, some_chains, some_features)
        labels = [chain.models[path] for chain, path in zip(some_chains, paths, strict=True)]
    paths = _best_paths(gaussians, chains, features)
    aligned = []
    for chain, path in zip(chains, paths, strict=True):
        used, durations = np.unique(chain.owners[path], return_counts=True)
        aligned.append((torch.from_numpy(chain.tokens[used]), torch.from_numpy(durations)))
    return aligned
