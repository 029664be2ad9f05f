#!/bin/sh
# Installs the pinned PyTorch for DEVICE. Its CPU-only build, and those for other versions of CUDA,
# each have an index of their own, which TORCH_INDEX names.
set -eu
constraints=$1
pin=$(sed -n 's/^torch==//p' "$constraints")
install="pip install --no-cache-dir --constraint $constraints"

case $DEVICE in
cpu) build="torch==$pin+cpu" ;;
cuda) build="torch==$pin,!=$pin+cpu" ;;
*)
  echo "DEVICE is '$DEVICE'; it should be cpu or cuda." >&2
  exit 2
  ;;
esac

# Only PyTorch itself may come from that index.
if ! $install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "$build"; then
  if [ -n "$TORCH_INDEX" ] || [ "$DEVICE" = cuda ]; then
    echo "PyTorch $pin for DEVICE=$DEVICE could not be installed; check TORCH_INDEX." >&2
    exit 1
  fi
  echo "TORCH_INDEX is not set, so this image gets PyTorch's default build, which is larger." >&2
fi
$install torch
