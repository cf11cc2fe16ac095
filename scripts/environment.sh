#!/bin/sh
# usage: environment.sh lint|frameworks|ray|wheel
# Prints the folder of that Python environment, after making it if need be. The environments live
# outside the checkout, so that several checkouts share them.
set -eu
name=$1
requirements=$(dirname "$0")/requirements-$name.txt
folder=${XDG_CACHE_HOME:-$HOME/.cache}/kassay-dev/$name

if ! cmp -s "$requirements" "$folder/requirements.txt"; then
    if [ -x "$folder/bin/python" ]; then
        :
    elif [ "$name" = frameworks ] && command -v micromamba >/dev/null; then
        # PyPI's torch brings gigabytes of CUDA libraries; this build does not.
        micromamba create -y -q -p "$folder" -c conda-forge python=3.12 pip pytorch-cpu 'numpy<2.4'
    else
        /usr/bin/python3 -m venv "$folder"
    fi
    "$folder/bin/python" -m pip install -q -r "$requirements"
    cp "$requirements" "$folder/requirements.txt"
fi >&2
echo "$folder"
