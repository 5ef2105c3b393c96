"""Pretrained models from the Hugging Face hub, or from a folder."""

from typing import Any

import safetensors
import torch
import transformers

from endorsi_models.errors import ModelError


def load_pretrained(name: str, model_types: tuple[str, ...]) -> Any:
    """The model in float32. Only safetensors are read, and no code that comes with a model runs."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = _fetch(transformers.AutoConfig, name)
    if config.model_type not in model_types:
        raise ModelError(
            f"the backbone {name} is of type {config.model_type}. Use type {' or '.join(model_types)}."
        )
    model, report = _fetch(
        transformers.AutoModel, name, dtype=torch.float32, use_safetensors=True, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ModelError(f"the backbone {name} lacks {min(report['missing_keys'])}. Download it again.")
    return model.eval()


def load_tokenizer(name: str) -> Any:
    tokenizer = _fetch(transformers.AutoTokenizer, name)
    # Without its files, transformers makes one that reads every instruction as nothing.
    if not tokenizer.encode("advance", add_special_tokens=False):
        raise ModelError(f"the backbone {name} lacks its tokenizer. Download all of its files.")
    return tokenizer


def _fetch(kind: Any, name: str, **options: object) -> Any:
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except safetensors.SafetensorError as error:
        raise ModelError(f"the backbone {name} is damaged ({error}). Download it again.") from error
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"cannot load the backbone {name}: {cause} Check the network, or give --backbone a folder."
        ) from error
