name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
          components: clippy, rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/ggml-harness
            ~/.cargo/registry
            target
          key: checks-${{ hashFiles('Cargo.lock', 'backends/**', 'matrices/default.yaml') }}
          restore-keys: checks-
      - run: .ci/run

  variants:
    uses: ./.github/workflows/matrix.yml
    with:
      harness-repository: ${{ github.repository }}
      harness-ref: ${{ github.sha }}
      profile: ${{ github.event_name == 'pull_request' && 'platforms' || 'full' }}
      shards: ${{ github.event_name == 'pull_request' && 1 || 2 }}
      gpu-runners: ${{ vars.GPU_RUNNERS }}
