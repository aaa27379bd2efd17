#!/usr/bin/env bash
# Prints a hash of the files that the program is compiled from.
set -euo pipefail
cd "$(dirname "$0")/../../.."
find Cargo.* backends conformance matrices reports xtask -type f | LC_ALL=C sort |
    git hash-object --no-filters --stdin-paths | git hash-object --stdin
