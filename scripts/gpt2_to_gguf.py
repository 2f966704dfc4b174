"""Fetch DistilGPT2 (Hugging Face, Apache 2.0) and write it as an 8-bit GGUF file.

conda-forge's llama.cpp comes without a converter. scripts/llama.sh runs this one.
"""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

REPOSITORY = "distilbert/distilgpt2"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
# The model has no chat format, so it gets the messages one after another.
CHAT_TEMPLATE = "{% for message in messages %}{{ message['content'] + '\n\n' }}{% endfor %}"


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    writer.add_chat_template(CHAT_TEMPLATE)


def add_weights(writer: gguf.GGUFWriter, source: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    kinds = gguf.GGMLQuantizationType
    for name, weights in load_file(source / "model.safetensors").items():
        if name.endswith(".attn.bias"):  # the causal mask, which llama.cpp makes itself
            continue
        kind = kinds.Q8_0 if weights.ndim == 2 else kinds.F32
        # GPT-2 stores a layer's matrix with its inputs first.
        rows = weights.T.copy() if ".h." in name else weights
        new_name = names.get_name(name, try_suffixes=[".weight", ".bias"])
        writer.add_tensor(new_name, gguf.quantize(rows, kind), raw_dtype=kind)


def main(target: Path) -> None:
    source = Path(snapshot_download(REPOSITORY, allow_patterns=FILES, local_dir=target.parent))
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "gpt2")
    add_shape(writer, config)
    add_tokenizer(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
