#!/usr/bin/env bash
# Prints a hash of the files that the program is compiled from.
set -euo pipefail
cd "$(dirname "$0")/../../.."
# As arguments, the paths are this folder's even when it lies inside another repository.
find Cargo.* backends conformance matrices reports xtask -type f -print0 | LC_ALL=C sort -z |
    xargs -0 -n 200 git hash-object --no-filters -- | git hash-object --stdin
