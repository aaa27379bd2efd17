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
          persist-credentials: false
          submodules: recursive
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository }}
          ref: ${{ inputs.harness-ref }}
          path: .ggml-harness
          persist-credentials: false
      - uses: ./.ggml-harness/.github/actions/setup
      - id: plan
        env:
          SHARDS: ${{ inputs.shards }}
          # A fork's code never reaches a self-hosted machine.
          GPU_RUNNERS: ${{ !github.event.pull_request.head.repo.fork && inputs.gpu-runners || '' }}
        run: >-
          ggml-harness plan --github --profile="$PROFILE" ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"}
          --shards="$SHARDS" --gpu-runners="$GPU_RUNNERS" >>"$GITHUB_OUTPUT"

  hosted:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.hosted) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - if: matrix.packages != ''
        env:
          PACKAGES: ${{ matrix.packages }}
        run: |
          read -ra packages <<<"$PACKAGES"
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends "${packages[@]}"
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository }}
          ref: ${{ inputs.harness-ref }}
          path: .ggml-harness
          persist-credentials: false
      - uses: ./.ggml-harness/.github/actions/setup
        with:
          conda: ${{ matrix.conda }}
          cache: ${{ matrix.build }}
      - name: Run the leg
        env:
          ARGUMENTS: ${{ join(matrix.arguments, ' ') }}
        run: |
          read -ra arguments <<<"$ARGUMENTS"
          ggml-harness "${arguments[@]}" --profile="$PROFILE" \
            ${SOURCE:+"--source=$SOURCE"} ${MATRIX:+"--matrix=$MATRIX"}
      - if: ${{ !cancelled() && !matrix.bundle }}
        uses: actions/upload-artifact@v7
        with:
          name: leg-hosted-${{ strategy.job-index }}
          path: .ggml-harness/report/run.json
          overwrite: true
      # An artifact alone would lose the programs' permissions.
      - if: matrix.bundle
        run: tar -C .ggml-harness -cf .ggml-harness/bundle.tar bundle
      - if: matrix.bundle
        uses: actions/upload-artifact@v7
        with:
          name: bundle-${{ matrix.build }}
          path: .ggml-harness/bundle.tar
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
          name: bundle-${{ matrix.build }}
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
          name: leg-gpu-${{ strategy.job-index }}
          path: ${{ runner.temp }}/.ggml-harness/report/run.json
          overwrite: true

  report:
    needs: [plan, hosted, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository }}
          ref: ${{ inputs.harness-ref }}
          path: .ggml-harness
          persist-credentials: false
      - uses: ./.ggml-harness/.github/actions/setup
      - uses: actions/download-artifact@v8
        with:
          pattern: leg-*
          path: legs
      - run: ggml-harness report --annotate --out report legs/*
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report
          overwrite: true
      # A leg that died early has left no record to fail the merged one.
      - if: ${{ !cancelled() && (contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')) }}
        run: |
          echo "::error::A leg failed, so this report may be incomplete."
          exit 1
