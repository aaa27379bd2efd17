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
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - id: cache
        uses: actions/cache/restore@v5
        with:
          path: &cached |
            ~/.cache/ggml-harness
            ~/.cargo/registry
            target
          key: checks-${{ hashFiles('Cargo.lock', 'backends/**', 'matrices/default.yaml') }}
          restore-keys: checks-
      - run: .ci/run
        env:
          # The image's `chromium` has no AppArmor profile, so its sandbox cannot start.
          CHROMIUM: google-chrome
      # A red run's objects are as good.
      - if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with:
          path: *cached
          key: ${{ steps.cache.outputs.cache-primary-key }}

  triaged:
    uses: ./.github/workflows/matrix.yml
    with:
      harness-repository: ${{ github.repository }}
      harness-ref: ${{ github.sha }}
      name: triaged
      matrix: .github/matrix.yaml
      profile: triaged

  # Most of these have defects that nobody has listed. Against itself, each must still build, load and run, and
  # show no difference.
  variants:
    uses: ./.github/workflows/matrix.yml
    with:
      harness-repository: ${{ github.repository }}
      harness-ref: ${{ github.sha }}
      base: pinned
      profile: ${{ github.event_name == 'pull_request' && 'platforms' || 'full' }}
      shards: ${{ github.event_name == 'pull_request' && 1 || 2 }}
      gpu-runners: ${{ vars.GPU_RUNNERS }}
