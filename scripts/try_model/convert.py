"""Downloads a SmolLM2 model and writes it as GGUF. Arguments: NAME REVISION SCRATCH_FOLDER FILE.

It runs in an environment of its own. llama.cpp's converter knows every architecture, and needs
PyTorch and Transformers for that. This one knows one, and needs neither.
"""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

# By name, because the environment in which types are checked lacks them.
gguf, hub, numpy = map(import_module, ("gguf", "huggingface_hub", "numpy"))

_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def main(name: str, revision: str, scratch: str, target: str) -> None:
    hub.snapshot_download(name, revision=revision, allow_patterns=_FILES, local_dir=scratch)
    folder = Path(scratch)
    config, tokenizer, special = (json.loads((folder / file).read_bytes()) for file in _FILES[:3])
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _add_shape(writer, config)
    _add_tokenizer(writer, config, tokenizer, special["chat_template"])
    _add_weights(writer, config, folder / _FILES[3])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(
    writer: Any, config: dict[str, Any], tokenizer: dict[str, Any], template: str
) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def _add_weights(writer: Any, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for name, weights in _tensors(path):
        if count := heads.get(name.split(".")[-2]):
            # The rotary embedding pairs a head's two halves here, and neighbours in llama.cpp.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        known_as = names.get_name(name, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(known_as, weights)
        else:
            writer.add_tensor(known_as, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)


def _tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """As float32. The safetensors package gives no bfloat16 to NumPy, which has no such type."""
    content = numpy.memmap(path, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {tensor['dtype']}, and only BF16 can be converted.")
        first, end = (start + offset for offset in tensor["data_offsets"])
        upper_halves = numpy.asarray(content[first:end]).view("<u2").astype("u4")
        yield name, (upper_halves << 16).view("f4").reshape(tensor["shape"])


if __name__ == "__main__":
    main(*sys.argv[1:])
