"""Converts SmolLM2's safetensors to GGUF, a few rows at a time so that little memory is needed."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

SOURCE_FILES = "config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"
ROWS_AT_ONCE = 128


def convert(
    source: Path, target: Path, name: str, quantisation: str, advance: Callable[[int], None]
) -> None:
    """Write the model in the folder `source` to `target`; `advance` hears the bytes read so far."""
    config = json.loads((source / "config.json").read_bytes())
    tensors = _read_tensors(source / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    kinds = {
        key: _kind(key, tensor, GGMLQuantizationType[quantisation])
        for key, tensor in tensors.items()
    }

    writer = gguf.GGUFWriter(target, "llama")
    try:
        writer.add_name(name)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
        _describe_network(writer, config)
        _describe_tokenizer(writer, source, config)
        for key, tensor in tensors.items():
            if (renamed := names.get_name(key, try_suffixes=(".weight",))) is None:
                raise ValueError(f"unknown tensor {key}")
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kinds[key])
            size = int(np.prod(shape))
            writer.add_tensor_info(renamed, shape, np.dtype(np.uint8), size, kinds[key])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done = 0
        for key, tensor in tensors.items():
            if count := heads.get(key.split(".")[-2]):
                tensor = _interleave(tensor, count)
            writer.write_tensor_data(_quantise(tensor, kinds[key]))
            done += tensor.nbytes
            advance(done)
    finally:
        writer.close()


def _read_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map each tensor as raw bfloat16, a type that NumPy and so safetensors' own reader lack."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    tensors = {}
    for key, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{key} is {entry['dtype']}, not BF16")
        begin, end = entry["data_offsets"]
        tensors[key] = data[start + begin : start + end].view(np.uint16).reshape(entry["shape"])
    return tensors


def _kind(
    key: str, tensor: NDArray[np.uint16], usual: GGMLQuantizationType
) -> GGMLQuantizationType:
    if tensor.ndim == 1:
        return GGMLQuantizationType.F32
    # The embeddings are also the output layer, where rounding changes the choice of word directly.
    return GGMLQuantizationType.Q8_0 if "embed_tokens" in key else usual


def _interleave(weights: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """Reorder rows: ggml rotates neighbours, where transformers rotates a head's halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[-1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _quantise(tensor: NDArray[np.uint16], kind: GGMLQuantizationType) -> NDArray[Any]:
    parts = []
    for row in range(0, len(tensor), ROWS_AT_ONCE):
        widened = (tensor[row : row + ROWS_AT_ONCE].astype(np.uint32) << 16).view(np.float32)
        parts.append(gguf.quantize(widened, kind))
    return np.concatenate(parts)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    options = json.loads((source / "tokenizer_config.json").read_bytes())
    writer.add_chat_template(options["chat_template"])
