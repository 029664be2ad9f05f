#!/bin/sh
# Installs the pinned PyTorch for DEVICE. Its CPU-only build is published in an index of its own,
# which TORCH_INDEX names.
set -eu
constraints=$1
pin=$(sed -n 's/^torch==//p' "$constraints")
install="pip install --no-cache-dir --constraint $constraints"

case $DEVICE in
cpu)
  # Only PyTorch itself may come from that index.
  if ! $install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "torch==$pin+cpu"; then
    [ -z "$TORCH_INDEX" ] || exit 1
    echo "TORCH_INDEX is not set, so this image gets PyTorch's default build, which is larger." >&2
  fi
  $install torch
  ;;
cuda) $install "torch===$pin" ;; # three signs exclude +cpu
*)
  echo "DEVICE is '$DEVICE'; it should be cpu or cuda." >&2
  exit 2
  ;;
esac
