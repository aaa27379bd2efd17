# Packages each leg of the project's release, then merges, attests and publishes. Any project that has ggml can call it:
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
      attest-private: &attest-private
        description: Attest in a private repository too, which takes GitHub Enterprise Cloud.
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
      attest-private: *attest-private

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SOURCE: ${{ inputs.source }}
  MATRIX: ${{ inputs.matrix }}
  # A Windows machine would check out with other line endings, and so have another source than the other legs.
  GIT_CONFIG_COUNT: 2
  GIT_CONFIG_KEY_0: core.autocrlf
  GIT_CONFIG_VALUE_0: "false"
  GIT_CONFIG_KEY_1: core.eol
  GIT_CONFIG_VALUE_1: lf

# No job reads the Actions cache: what is shipped is built in this run.
jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      tag: ${{ steps.plan.outputs.tag }}
      first: ${{ steps.plan.outputs.first }}
      second: ${{ steps.plan.outputs.second }}
    steps:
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
      - &setup
        uses: ./.ggml-harness/.github/actions/setup
        with:
          repository: ${{ inputs.harness-repository || github.repository }}
      - id: plan
        env:
          TAG: ${{ inputs.tag }}
        run: >-
          ggml-harness plan --github --release
          ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"} ${TAG:+"--tag=$TAG"} >>"$GITHUB_OUTPUT"

  # Once the default branch has other workflows, this token may no longer tag the commit.
  tag:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - *harness
      - *setup
      - env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ needs.plan.outputs.tag }}
        run: ggml-harness tag "$TAG" --commit="$GITHUB_SHA"

  first:
    name: ${{ matrix.name }}
    needs: [plan, tag]
    strategy:
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.first) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images]
    timeout-minutes: 360
    steps: &leg
      - name: Install packages
        if: matrix.packages != ''
        env:
          PACKAGES: ${{ matrix.packages }}
        run: |
          read -ra packages <<<"$PACKAGES"
          root=(env) && [ "$(id -u)" = 0 ] || root=(sudo)
          "${root[@]}" apt-get update
          "${root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
      # The workspace belongs to the host's user.
      - if: matrix.container != ''
        run: git config --system --add safe.directory '*'
      - *checkout
      - *harness
      - uses: ./.ggml-harness/.github/actions/setup
        with:
          repository: ${{ inputs.harness-repository || github.repository }}
          conda: ${{ matrix.conda }}
      - name: Run the project's own step
        if: matrix.before != ''
        env:
          BEFORE: ${{ matrix.before }}
        run: bash -eo pipefail -c "$BEFORE"
      - if: matrix.base != ''
        uses: actions/download-artifact@v8
        with:
          name: release-${{ matrix.base }}
          path: .ggml-harness/base
      - name: Package and audit
        env:
          ARGUMENTS: ${{ join(matrix.arguments, ' ') }}
        run: |
          read -ra arguments <<<"$ARGUMENTS"
          ggml-harness "${arguments[@]}" ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"}
      # It holds one folder, named after the leg.
      - uses: actions/upload-artifact@v7
        with:
          name: release-${{ matrix.name }}
          path: .ggml-harness/dist
          include-hidden-files: true
          compression-level: 0
          if-no-files-found: error
          overwrite: true

  # Each adds a plug-in to the archive of a first leg.
  second:
    name: ${{ matrix.name }}
    needs: [plan, first]
    if: needs.plan.outputs.second != '[]'
    strategy:
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.second) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images]
    timeout-minutes: 360
    steps: *leg

  publish:
    needs: [plan, first, second]
    if: ${{ !cancelled() && needs.first.result == 'success' && (needs.second.result == 'success' || needs.plan.outputs.second == '[]') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    concurrency: publish
    permissions:
      attestations: write
      contents: write
      id-token: write
    env:
      PREVIOUS: ${{ !inputs.allow-removals && '--previous-release' || '' }}
    steps:
      - *checkout
      - *harness
      - *setup
      - uses: actions/download-artifact@v8
        with:
          pattern: release-*
          path: .ggml-harness/legs
          merge-multiple: true
      - name: Merge and check
        env:
          GH_TOKEN: ${{ github.token }}
        run: ggml-harness publish .ggml-harness/legs/* --dry-run --out=.ggml-harness/merged ${PREVIOUS:+"$PREVIOUS"}
      - if: ${{ !github.event.repository.private || inputs.attest-private }}
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: |
            .ggml-harness/legs/*/*.tar.gz
            .ggml-harness/legs/*/*.zip
            .ggml-harness/legs/*/*.cdx.json
            .ggml-harness/merged/*
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: ggml-harness publish .ggml-harness/legs/* --commit="$GITHUB_SHA" ${PREVIOUS:+"$PREVIOUS"}
