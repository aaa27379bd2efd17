# Plans a profile, runs its legs and merges their reports. Any project that has ggml can call it:
# see docs/ci.md.
name: Matrix

on:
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
      source:
        description: The value of --source. The default is the caller's ggml, or else the pinned one.
        type: string
        default: ""
      base:
        description: >-
          The value of --base, or `parent` for the commit before, or `none`. The default is `parent` for a pull
          request, which is its target, and otherwise `none`.
        type: string
        default: ""
      name:
        description: The name of the report's artifact. Two calls in one run need two names.
        type: string
        default: report
      matrix:
        description: A matrix file of the caller's repository.
        type: string
        default: ""
      profile:
        type: string
        default: quick
      shards:
        description: How many jobs share the cases of each leg.
        type: number
        default: 1
      gpu-runners:
        description: Self-hosted labels by backend, such as `cuda=self-hosted,nvidia vulkan=self-hosted,amd`.
        type: string
        default: ""

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SOURCE: ${{ inputs.source }}
  MATRIX: ${{ inputs.matrix }}
  PROFILE: ${{ inputs.profile }}
  # A Windows machine would check out with other line endings, and so have another source than the other legs.
  GIT_CONFIG_COUNT: 2
  GIT_CONFIG_KEY_0: core.autocrlf
  GIT_CONFIG_VALUE_0: "false"
  GIT_CONFIG_KEY_1: core.eol
  GIT_CONFIG_VALUE_1: lf

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      hosted: ${{ steps.plan.outputs.hosted }}
      gpu: ${{ steps.plan.outputs.gpu }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
      - &harness
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository }}
          ref: ${{ inputs.harness-ref }}
          path: .ggml-harness
          persist-credentials: false
      - &setup
        uses: ./.ggml-harness/.github/actions/setup
        with:
          repository: ${{ inputs.harness-repository }}
          trust-cache: true
      - id: plan
        env:
          BASE: ${{ inputs.base || (github.event_name == 'pull_request' || github.event_name == 'merge_group') && 'parent' || 'none' }}
          SHARDS: ${{ inputs.shards }}
          # Only the repository's settings really keep a fork's code off these machines: see docs/ci.md.
          GPU_RUNNERS: ${{ (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository) && inputs.gpu-runners || '' }}
        run: >-
          ggml-harness plan --github --profile="$PROFILE" ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"}
          --base="$BASE" --shards="$SHARDS" --gpu-runners="$GPU_RUNNERS" >>"$GITHUB_OUTPUT"

  hosted:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.hosted) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images]
    steps:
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
      - uses: actions/checkout@v6
        with:
          fetch-depth: ${{ matrix.base == '' && 1 || 0 }}
          persist-credentials: false
          submodules: recursive
      - *harness
      - uses: ./.ggml-harness/.github/actions/setup
        with:
          repository: ${{ inputs.harness-repository }}
          trust-cache: true
          conda: ${{ matrix.conda }}
      # With the last run's objects, only what a change touches is compiled. SDKs are quicker to download, and
      # sources would grow by a tree with every push.
      - id: builds
        uses: actions/cache/restore@v5
        with:
          # In an image, `runner.temp` would be the host's path on every line but the first.
          path: &builds |
            ${{ env.GGML_HARNESS_CACHE }}/v1/workbenches
            ${{ env.GGML_HARNESS_CACHE }}/v1/scratch
          key: builds-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-${{ matrix.build }}/${{ github.run_id }}
          restore-keys: builds-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-${{ matrix.build }}/
      - id: leg
        name: Run the leg
        env:
          ARGUMENTS: ${{ join(matrix.arguments, ' ') }}
          BASE: ${{ matrix.base }}
        run: |
          read -ra arguments <<<"$ARGUMENTS"
          ggml-harness "${arguments[@]}" --profile="$PROFILE" \
            ${BASE:+"--base=$BASE"} ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"}
      # A red leg's objects are as good. Those of pull requests would push the default branch's out of the cache.
      - if: ${{ !cancelled() && steps.leg.outcome != 'skipped' && github.event_name != 'pull_request' }}
        uses: actions/cache/save@v5
        with:
          path: *builds
          key: ${{ steps.builds.outputs.cache-primary-key }}
      - if: ${{ !cancelled() && !matrix.bundle }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}.leg-hosted-${{ strategy.job-index }}
          path: .ggml-harness/report/run.json
          include-hidden-files: true
          overwrite: true
      # An artifact alone would lose the programs' permissions.
      - if: matrix.bundle
        run: tar -C .ggml-harness -cf .ggml-harness/bundle.tar bundle
      - if: matrix.bundle
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}.bundle-${{ matrix.build }}
          path: .ggml-harness/bundle.tar
          include-hidden-files: true
          retention-days: 3
          overwrite: true

  gpu:
    name: ${{ matrix.name }} on a GPU
    needs: [plan, hosted]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.gpu != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.gpu) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ${{ inputs.name }}.bundle-${{ matrix.build }}
          path: ${{ runner.temp }}/.ggml-harness
      - name: Run the leg
        working-directory: ${{ runner.temp }}
        env:
          ARGUMENTS: ${{ join(matrix.arguments, ' ') }}
        run: |
          tar -xf .ggml-harness/bundle.tar
          read -ra arguments <<<"$ARGUMENTS"
          bundle/ggml-harness "${arguments[@]}" --source=bundle
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}.leg-gpu-${{ strategy.job-index }}
          path: ${{ runner.temp }}/.ggml-harness/report/run.json
          include-hidden-files: true
          overwrite: true

  report:
    needs: [plan, hosted, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - *harness
      - *setup
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ inputs.name }}.leg-*
          path: legs
      - run: ggml-harness report --annotate --out report legs/*
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}
          path: report
          overwrite: true
      # A leg that died early has left no record to fail the merged one.
      - if: ${{ !cancelled() && (contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')) }}
        run: |
          echo "::error::A leg failed. If the report has no row for its variants, it ended before it could judge them."
          exit 1
