"""Models of the transformers package.

Its own loader is given stored tensors for a state dict. So it renames, ties, converts and reports
as it always does, and reads nothing.
"""

import errno
import os
from typing import Any

import torch

from .._abi import StrPath
from .._errors import failure
from .._manager import Manager
from .._weights import Weights
from ._modules import Checkpoint, Device, Size, attach

_HUB_KEYWORDS = (
    "cache_dir",
    "force_download",
    "local_files_only",
    "revision",
    "subfolder",
    "token",
)


def from_pretrained(
    cls: Any,
    name_or_folder: StrPath,
    *,
    host_size: Size = None,
    device: Device = "cpu",
    device_size: Size = None,
    manager: Manager | None = None,
    **keywords: Any,
) -> Any:
    """Like `cls.from_pretrained()`, which gets the other keywords, but weights stay in the files.

    The sizes are those of the model's own manager, or else its budgets within `manager`.
    """
    for keyword in ("device_map", "quantization_config", "gguf_file", "output_loading_info"):
        if keywords.get(keyword):
            raise failure(errno.ENOTSUP, f"a streamed model takes no {keyword}")
    name = os.fspath(name_or_folder)
    hub = {keyword: keywords.pop(keyword) for keyword in _HUB_KEYWORDS if keyword in keywords}
    variant = keywords.pop("variant", None)
    config, keywords = _config(cls, name, hub, keywords)
    if getattr(config, "quantization_config", None):
        raise failure(errno.ENOTSUP, f"{name} is quantized, which a streamed model cannot be")
    if "generation_config" not in keywords:
        keywords["generation_config"] = _generation_config(name, hub, config)
    with Weights(_checkpoint_path(name, hub, variant)) as weights, torch.inference_mode(False):
        checkpoint = Checkpoint(weights)
        state = {key: checkpoint.tensor(key) for key in weights}
        try:
            model = _model_class(cls, config, keywords).from_pretrained(
                None, config=config, state_dict=state, **keywords
            )
        except RuntimeError as error:
            raise checkpoint.refusal or error from None
        model.name_or_path = model.config.name_or_path = name
        attach(model.requires_grad_(False), weights, {}, device, manager, host_size, device_size)
    return model


def _config(
    cls: Any, name: str, hub: dict[str, Any], keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The configuration, and the keywords that were not meant for it."""
    from transformers import AutoConfig

    config = keywords.pop("config", None) or name
    if not isinstance(config, str | os.PathLike):
        return config, keywords
    kept = {key: keywords.pop(key) for key in ("dtype", "torch_dtype") if key in keywords}
    if trust := keywords.get("trust_remote_code"):
        kept["trust_remote_code"] = trust
    config, unused = (getattr(cls, "config_class", None) or AutoConfig).from_pretrained(
        config, return_unused_kwargs=True, **hub, **keywords
    )
    unused.pop("name_or_path", None)
    return config, unused | kept


def _model_class(cls: Any, config: Any, keywords: dict[str, Any]) -> Any:
    if issubclass(cls, torch.nn.Module):
        return cls
    with torch.device("meta"):
        return type(cls.from_config(config, trust_remote_code=keywords.get("trust_remote_code")))


def _generation_config(name: str, hub: dict[str, Any], config: Any) -> Any:
    from transformers import GenerationConfig

    try:
        return GenerationConfig.from_pretrained(name, **hub)
    except OSError:
        return GenerationConfig.from_model_config(config)


def _checkpoint_path(name: str, hub: dict[str, Any], variant: str | None) -> str:
    """The file or the index, downloaded with its shards if need be."""
    from transformers.utils.hub import cached_file, get_checkpoint_shard_files

    infix = f".{variant}" if variant else ""
    single, index = f"model{infix}.safetensors", f"model.safetensors.index{infix}.json"
    if path := cached_file(name, single, _raise_exceptions_for_missing_entries=False, **hub):
        return str(path)
    if path := cached_file(name, index, _raise_exceptions_for_missing_entries=False, **hub):
        if not os.path.isdir(name):
            get_checkpoint_shard_files(name, path, **hub)
        return str(path)
    remedy = "save_pretrained() writes them from another format"
    raise failure(errno.ENOENT, f"{name} has neither {single} nor {index}; {remedy}")
