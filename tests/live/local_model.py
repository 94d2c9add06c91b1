"""Installs and serves a small language model: SmolLM2 on llama.cpp."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx2
import numpy as np
import pytest
import safetensors
from huggingface_hub import snapshot_download

from tests.support.server import ROOT, free_port

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
KEPT = ROOT / ".tools"


def _llama_server():
    prefix = KEPT / "llama.cpp"
    if found := shutil.which("llama-server") or shutil.which("llama-server", path=prefix / "bin"):
        return found
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if not conda:
        pytest.exit("Put llama.cpp's llama-server on PATH, or micromamba to install it with.")
    print(f"Installing llama.cpp from conda-forge into {prefix}")
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(
        [conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, "llama.cpp=*=cpu*"],
        check=True,
    )
    return prefix / "bin/llama-server"


def _add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    special = {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def _add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        raw = np.frombuffer(tensor["data"], np.uint8)
        weights = gguf.dequantize(raw, gguf.GGMLQuantizationType.BF16).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, where this file pairs its two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(
            names.get_name(name, try_suffixes=[".weight"]),
            gguf.quantize(weights, kind),
            raw_dtype=kind,
        )


def _model_file():
    """The model is published as safetensors only, and llama.cpp reads GGUF."""
    path = KEPT / f"{Path(MODEL).name}.gguf"
    if path.exists():
        return path
    print(f"Fetching {MODEL} from Hugging Face, about 700 MB")
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    folder = Path(snapshot_download(MODEL, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    KEPT.mkdir(exist_ok=True)
    unfinished = path.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, folder)
    _add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return unfinished.rename(path)


def _is_up(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health").is_success


@contextmanager
def serving(log_path):
    """Gives the base URL of an OpenAI-compatible API."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [_llama_server(), "--model", _model_file(), "--port", str(port), "--ctx-size", "2048"]
    # The model's own template has no place for tools.
    command += ["--jinja", "--chat-template-file", Path(__file__).with_name("tools.jinja")]
    command += ["--parallel", "1", "--threads", "1"]
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not _is_up(url):
                assert server.poll() is None, log_path.read_text()
                time.sleep(0.2)
            yield f"{url}/v1"
        finally:
            server.terminate()
