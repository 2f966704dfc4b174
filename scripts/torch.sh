#!/bin/sh
# Install CPU torch, Stable-Baselines3 and TensorBoard into the cache folder, to test the callback
# on a real trainer. Needs micromamba: the torch that pip finds on Linux brings gigabytes of CUDA.
set -eu
cd "$(dirname "$0")/.."
folder="${XDG_CACHE_HOME:-$HOME/.cache}/gh-stream/torch"

# A conda environment can't be moved into place, so a marker says that it is whole.
if [ ! -e "$folder/installed" ]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed to fetch torch" >&2; exit 1; }
    echo "Fetching torch into $folder" >&2
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge \
        python=3.11 pip 'pytorch-cpu>=2.8' >&2
    touch "$folder/installed"
fi

"$folder/bin/python" -m pip install --quiet --no-compile --root-user-action ignore \
    --constraint constraints.txt '.[sb3]' tensorboard
# The tests import the working tree.
"$folder/bin/python" -m pip uninstall --quiet --yes --root-user-action ignore gh-stream
