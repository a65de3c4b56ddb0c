"""A small multilingual model behind an OpenAI-compatible /embeddings, on loopback. It prints its URL.

The model is a plain BERT, so NumPy runs it, which spares the benchmark gigabytes of PyTorch.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Matrix = NDArray[np.float32]

MODEL = sys.argv[1]
# The length that it was trained on.
MAX_TOKENS = 128
CONFIG = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
WEIGHTS = load_file(hf_hub_download(MODEL, "model.safetensors"))
TOKENIZER = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def dense(name: str, states: Matrix) -> Matrix:
    return np.asarray(states @ WEIGHTS[f"{name}.weight"].T + WEIGHTS[f"{name}.bias"])


def normalise(name: str, states: Matrix) -> Matrix:
    scaled = (states - states.mean(-1, keepdims=True)) / np.sqrt(states.var(-1, keepdims=True) + 1e-12)
    return np.asarray(scaled * WEIGHTS[f"{name}.LayerNorm.weight"] + WEIGHTS[f"{name}.LayerNorm.bias"])


def attend(name: str, states: Matrix) -> Matrix:
    query, key, value = (
        dense(f"{name}.{part}", states).reshape(len(states), CONFIG["num_attention_heads"], -1).swapaxes(0, 1)
        for part in ("query", "key", "value")
    )
    scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray((shares / shares.sum(-1, keepdims=True)) @ value).swapaxes(0, 1).reshape(states.shape)


def embed(text: str) -> Matrix:
    tokens = list(TOKENIZER.encode(text).ids)[:MAX_TOKENS]
    places = {"word": tokens, "position": list(range(len(tokens))), "token_type": [0] * len(tokens)}
    rows = [WEIGHTS[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in places.items()]
    states = normalise("embeddings", np.sum(rows, axis=0))
    for number in range(CONFIG["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        attended = dense(f"{layer}.attention.output.dense", attend(f"{layer}.attention.self", states))
        states = normalise(f"{layer}.attention.output", states + attended)
        wide = dense(f"{layer}.intermediate.dense", states)
        gelu = wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))) / 2
        states = normalise(f"{layer}.output", states + dense(f"{layer}.output.dense", np.asarray(gelu)))
    return np.asarray(states.mean(0))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"index": index, "embedding": embed(text).tolist()} for index, text in enumerate(texts)]
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
