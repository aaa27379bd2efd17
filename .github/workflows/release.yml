# Packages each platform, then merges, attests and publishes. Any project that has ggml can call it:
# see docs/publishing.md.
name: Release

on:
  workflow_dispatch:
    inputs:
      source: &source
        description: The value of --source. The default is the caller's ggml, or else the pinned one.
        type: string
        default: ""
      tag: &tag
        description: The tag. The default is the version tag at this commit, or else b<commit count>.
        type: string
        default: ""
      allow-removals: &allow-removals
        description: Publish although archives or files of the last release are gone.
        type: boolean
        default: false
  workflow_call:
    inputs:
      harness-repository:
        description: The OWNER/NAME that this workflow is called from, as in `uses`.
        type: string
        required: true
      harness-ref:
        description: Its revision, as in `uses`.
        type: string
        required: true
      matrix:
        description: A matrix file of the caller's repository.
        type: string
        default: ""
      source: *source
      tag: *tag
      allow-removals: *allow-removals

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SOURCE: ${{ inputs.source }}
  MATRIX: ${{ inputs.matrix }}
  TAG: ${{ inputs.tag }}

jobs:
  # A container sets the glibc floor, since the runners' own systems move on.
  cpu:
    name: ${{ matrix.variant }} on ${{ matrix.platform }}
    strategy:
      matrix:
        include:
          - {variant: cpu, platform: linux-x64, runner: ubuntu-24.04, container: "ubuntu:22.04", floor: glibc=2.35}
          - {variant: cpu, platform: linux-arm64, runner: ubuntu-24.04-arm, container: "ubuntu:24.04", floor: glibc=2.39}
          - {variant: cpu, platform: win-x64, runner: windows-2025, floor: windows=10}
          - {variant: cpu, platform: macos-arm64, runner: macos-26, floor: macos=13.3}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    steps: &leg
      - if: matrix.container != ''
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates curl g++ git python3-pip
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - &checkout
        uses: actions/checkout@v6
        with:
          # The tag counts commits, and the notes list them.
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
      - &harness
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository || github.repository }}
          ref: ${{ inputs.harness-ref || github.sha }}
          path: .ggml-harness
          persist-credentials: false
      # No build cache is restored: what is shipped is compiled in this run.
      - uses: ./.ggml-harness/.github/actions/setup
        with:
          conda: ${{ matrix.variant == 'vulkan' || matrix.variant == 'cuda' }}
      - if: matrix.variant != 'cpu'
        uses: actions/download-artifact@v8
        with:
          name: release-cpu-${{ matrix.platform }}
          path: .ggml-harness/cpu
      - name: Package and audit
        env:
          VARIANT: ${{ matrix.variant }}
          FLOOR: ${{ matrix.floor }}
          CPU: ${{ matrix.variant != 'cpu' && '.ggml-harness/cpu' || '' }}
        run: >-
          ggml-harness package --variant="$VARIANT" --floor="$FLOOR" --out=.ggml-harness/dist
          ${CPU:+"--cpu-from=$CPU"} ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"} ${TAG:+"--tag=$TAG"}
      - uses: actions/upload-artifact@v7
        with:
          name: release-${{ matrix.variant }}-${{ matrix.platform }}
          path: .ggml-harness/dist
          include-hidden-files: true
          compression-level: 0
          if-no-files-found: error

  gpu:
    name: ${{ matrix.variant }} on ${{ matrix.platform }}
    needs: cpu
    strategy:
      matrix:
        include:
          - {variant: vulkan, platform: linux-x64, runner: ubuntu-24.04, container: "ubuntu:22.04", floor: glibc=2.35}
          - {variant: cuda, platform: linux-x64, runner: ubuntu-24.04, container: "ubuntu:22.04", floor: glibc=2.35}
          - {variant: hip, platform: linux-x64, runner: ubuntu-24.04, container: "rocm/dev-ubuntu-24.04:7.2.4-complete", floor: glibc=2.39}
          - {variant: metal, platform: macos-arm64, runner: macos-26, floor: macos=13.3}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 360
    steps: *leg

  publish:
    needs: [cpu, gpu]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    concurrency: publish
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - *checkout
      - *harness
      - uses: ./.ggml-harness/.github/actions/setup
      - uses: actions/download-artifact@v8
        with:
          pattern: release-*
          path: legs
      - name: Fetch the last release's manifest
        if: ${{ !inputs.allow-removals }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          last=$(gh release list --exclude-drafts --limit 1 --json tagName --jq '.[].tagName')
          names=$(if [ -n "$last" ]; then gh release view "$last" --json assets --jq '.assets[].name'; fi)
          if grep -qx manifest.json <<<"$names"; then
            gh release download "$last" --pattern manifest.json --dir previous
            echo PREVIOUS=previous >>"$GITHUB_ENV"
          fi
      - name: Merge and check
        run: ggml-harness publish legs/* --dry-run --out=merged ${PREVIOUS:+"--previous=$PREVIOUS"}
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: |
            legs/*/*-bin-*
            merged/*
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: ggml-harness publish legs/* --commit="$GITHUB_SHA"
