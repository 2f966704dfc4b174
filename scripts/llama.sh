#!/bin/sh
# Install llama.cpp and a tiny language model into the cache folder, to test the judge on a real
# server. Needs micromamba and python3. What is already there is left as it is.
#
#   scripts/llama.sh               install
#   scripts/llama.sh serve [PORT]  install, then listen on 127.0.0.1 (port 8080)
set -eu

folder="${XDG_CACHE_HOME:-$HOME/.cache}/gh-stream/llama"
program="$folder/env/bin/llama-server"
model="$folder/distilgpt2.gguf"

case "${1:-install}" in
    install | serve) ;;
    *) echo "usage: $0 [serve [PORT]]" >&2; exit 2 ;;
esac
mkdir -p "$folder"

# A conda environment can't be moved into place, so a marker says that it is whole.
if [ ! -e "$folder/env/installed" ]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed to fetch llama.cpp" >&2; exit 1; }
    echo "Fetching llama.cpp into $folder" >&2
    rm -rf "$folder/env"
    micromamba create --yes --quiet --prefix "$folder/env" --channel conda-forge 'llama.cpp=*=cpu*' >&2
    touch "$folder/env/installed"
fi

if [ ! -e "$model" ]; then
    echo "Fetching and converting DistilGPT2" >&2
    scratch="$(mktemp -d "$folder/scratch.XXXXXX")"
    trap 'rm -rf "$scratch"' EXIT
    # In an environment of its own, since huggingface_hub and Faust want different clicks.
    python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check \
        'gguf>=0.19,<0.20' huggingface_hub safetensors
    "$scratch/venv/bin/python" "$(dirname "$0")/gpt2_to_gguf.py" "$scratch/model.gguf"
    mv "$scratch/model.gguf" "$model"
    rm -rf "$scratch"
fi

if [ "${1:-}" = serve ]; then
    # One slot, so that a request has the whole context to itself. One thread, since several
    # wait for each other at every layer, and crawl on a busy machine.
    exec "$program" --model "$model" --alias distilgpt2 --host 127.0.0.1 --port "${2:-8080}" \
        --ctx-size 1024 --parallel 1 --threads 1
fi
