"""Find weight files in a folder or on the Hugging Face hub, and load them strictly and safely."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from unlearnbench.contracts.plugin import Plugin
from unlearnbench.errors import UnlearnbenchError, first_few

_in_place_of_download: ContextVar[Callable[[str, str], None] | None] = ContextVar("download", default=None)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class WeightsUnavailableError(UnlearnbenchError):
    """The hub would not give the weights, as opposed to a folder or a file that is wrong."""


@contextmanager
def without_downloads() -> Iterator[None]:
    """Inside, `locate` finds only what is already on this machine."""

    def refuse(source: str, filename: str) -> None:
        raise WeightsUnavailableError(
            f"{filename} has not been downloaded from {source} yet; a run will do that."
        )

    with _in_place_of_download.set(refuse):
        yield


def missing_files(plugin: Plugin[Any]) -> list[tuple[str, str]]:
    """The hub name and file name of each download that `plugin` still needs."""
    wanted: list[tuple[str, str]] = []
    # On a twin, since a plugin may keep the paths that it is given, or try to read them.
    with _in_place_of_download.set(lambda *file: wanted.append(file)), suppress(OSError, UnlearnbenchError):
        type(plugin)(plugin.settings, plugin.device).weight_files()
    return wanted


def download_size(source: str, filename: str) -> int | None:
    """In bytes, if the hub tells."""
    try:
        return huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(source, filename)).size
    except Exception:
        return None


def locate(source: str, filename: str) -> Path:
    """The file `filename` in `source`, which is a folder or a hub name such as `openai/whisper-base`."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / filename).is_file():
            raise UnlearnbenchError(f"The weights folder {folder} has no file {filename}.")
        return folder / filename
    if not _HUB_NAME.fullmatch(source):
        raise UnlearnbenchError(f"The weights '{source}' are neither a folder nor a hub name (owner/model).")
    # A cached copy is used as it is, so that runs repeat and work offline.
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(source, filename), str):
        return Path(cached)
    if instead := _in_place_of_download.get():
        instead(source, filename)
        return folder / filename
    try:
        return Path(huggingface_hub.hf_hub_download(source, filename))
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise WeightsUnavailableError(
            f"Cannot download {filename} from the hub's {source}, and there is no folder of that name "
            f"({reason}). Put the file in a folder and name that folder in the `weights` setting."
        ) from error


def read_tensors(path: Path) -> dict[str, Any]:
    """Read a safetensors file, or a PyTorch checkpoint without running any code in it."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:
        raise UnlearnbenchError(
            f"Cannot read the weights in {path}: the file is truncated or holds more than tensors "
            f"({type(error).__name__}). Delete it and download it again."
        ) from error


def _load_strictly(module: torch.nn.Module, tensors: Mapping[str, torch.Tensor], origin: Path) -> None:
    """Load every tensor of `module`, or say which are missing, unexpected or of another shape."""
    wanted = module.state_dict()
    faults = {
        "missing": [name for name in wanted if name not in tensors],
        "unexpected": [name for name in tensors if name not in wanted],
        "of another shape": [
            name for name in wanted if name in tensors and tensors[name].shape != wanted[name].shape
        ],
    }
    if found := [f"{fault}: {first_few(names, 3)}" for fault, names in faults.items() if names]:
        raise UnlearnbenchError(
            f"{origin} does not hold this model's weights ({'; '.join(found)}). Check the `weights` setting."
        )
    module.load_state_dict(tensors)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report a failure to make sense of `path` as a fault of that file; libraries raise all kinds."""
    try:
        yield
    except UnlearnbenchError, MemoryError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise UnlearnbenchError(
            f"{path} is damaged or belongs to another model ({reason}). "
            "Check the `weights` setting, or delete the file and download it again."
        ) from error


class _SkipInitialisation(TorchFunctionMode):
    """Leaves parameters unset. Unlike the meta device, it still computes buffers that no file holds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


# The first use may come under inference mode, whose tensors could never be fine-tuned.
@torch.inference_mode(False)
def frozen_network[M: nn.Module](
    build: Callable[[], M], tensors: Mapping[str, torch.Tensor], origin: Path, device: str
) -> M:
    """The network from `build`, holding exactly `tensors`. The caller's random stream does not move."""
    with blaming(origin), torch.random.fork_rng(devices=[]), _SkipInitialisation():
        network = build()
    _load_strictly(network, tensors, origin)
    return network.to(device).eval().requires_grad_(False)
