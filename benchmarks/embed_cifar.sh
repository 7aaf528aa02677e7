#!/usr/bin/env bash
# DINOv2 embeddings of the CIFAR sets, for the other benchmarks. A rerun continues from the cache.
#
#   benchmarks/embed_cifar.sh DATA
#
# DATA holds CIFAR-10, CIFAR-100 and CIFAR-N in their official layouts, and the far sets as
# arrays/{mnist,dtd,miniplaces}.npz, each with 32 × 32 images in `x`. It writes DATA/emb.
set -euo pipefail
data=$1

embed() { labelproof embed "$1" --encoder dinov2-small@168 --out "$data/emb/$2.npz"; }

for name in cifar10n-worst cifar10n-aggregate cifar10-test cifar100-test cifar100n; do
  embed "$name:$data" "${name/-/_}"
done
embed "cifar10:$data" cifar10_train
for name in mnist dtd miniplaces; do
  embed "$data/arrays/$name.npz" "$name"
done
