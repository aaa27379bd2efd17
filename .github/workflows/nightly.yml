# Judges and times upstream ggml each night, and keeps the history, the site and one issue up to
# date. See docs/ci.md. Only `publish` can write, and it runs none of upstream's code, and
# nothing from the Actions cache.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

defaults:
  run:
    shell: bash

env:
  UPSTREAM: ${{ vars.GGML_REPOSITORY || 'https://github.com/ggml-org/ggml' }}
  DOWNSTREAM: ${{ vars.SYNC_REPOSITORY || 'https://github.com/ggml-org/llama.cpp' }}
  HISTORY: ${{ github.server_url }}/${{ github.repository }}@bench-data

jobs:
  sources:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      tonight: ${{ steps.sources.outputs.tonight }}
      last-night: ${{ steps.sources.outputs.last-night }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: sources
        name: Choose one commit for every job
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          commit=$(git ls-remote --exit-code "$UPSTREAM" HEAD | sed -n '1s/\t.*//p')
          last=$(ggml-harness history last "$HISTORY")
          printf 'tonight=%s\nlast-night=%s\n' "$UPSTREAM@$commit" "$last" >>"$GITHUB_OUTPUT"

  conformance:
    needs: sources
    uses: ./.github/workflows/matrix.yml
    with:
      harness-repository: ${{ github.repository }}
      harness-ref: ${{ github.sha }}
      source: ${{ needs.sources.outputs.tonight }}
      # Most variants have defects that nobody has listed, so only what is new since last night fails.
      base: ${{ needs.sources.outputs.last-night || needs.sources.outputs.tonight }}
      profile: nightly
      gpu-runners: ${{ vars.GPU_RUNNERS }}

  benchmarks:
    needs: sources
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      TONIGHT: ${{ needs.sources.outputs.tonight }}
      LAST_NIGHT: ${{ needs.sources.outputs.last-night }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Against last night
        if: env.LAST_NIGHT != ''
        run: ggml-harness bench --base="$LAST_NIGHT" --source="$TONIGHT" --out bench/last-night
      - name: Against the pinned release
        if: ${{ !cancelled() }}
        env:
          RELEASE: ${{ vars.BENCH_RELEASE || 'pinned' }}
        run: ggml-harness bench --base="$RELEASE" --source="$TONIGHT" --out bench/release
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: nightly-bench
          path: bench
          overwrite: true

  sync:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: |
          git clone --quiet --bare "$DOWNSTREAM" "$RUNNER_TEMP/downstream"
          ggml-harness sync check --repo "$RUNNER_TEMP/downstream" --upstream "$UPSTREAM" --out sync
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: nightly-sync
          path: sync
          overwrite: true

  # Tests the harness itself, on the pinned ggml: what is too slow or too noisy for every change.
  harness:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - run: cargo xtask faults
      - if: ${{ !cancelled() }}
        run: cargo xtask faults --variant vulkan-lavapipe
      - name: Planted slowdowns
        if: ${{ !cancelled() }}
        run: cargo test --package ggml-harness --test benchmarking -- --ignored --test-threads=1
      - name: Rehearse this repository's workflows
        if: ${{ !cancelled() }}
        run: cargo test --package ggml-harness --test release own -- --ignored --test-threads=1

  publish:
    needs: [sources, conformance, benchmarks, sync, harness]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      issues: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      # Each into a folder of its own name, whichever others are missing.
      - uses: actions/download-artifact@v8
        with:
          pattern: report
          path: results/conformance
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          pattern: nightly-bench
          path: results/bench
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          pattern: nightly-sync
          path: results/sync
          merge-multiple: true
      - name: Add to the history
        if: hashFiles('results/bench/*/bench.json') != ''
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          ggml-harness history add "$HISTORY" results/bench/*/bench.json
      - id: site
        name: Make the site
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          shopt -s nullglob
          last=$(ggml-harness history last "$HISTORY")
          # The report's status is that of the jobs, which have given it already.
          ggml-harness report results/*/run.json results/bench/*/bench.json --out site \
            ${last:+"--history=$HISTORY"} || test -f site/index.html
          for file in results/sync/*; do cp "$file" site; done
      - if: ${{ !cancelled() && steps.site.outcome == 'success' }}
        uses: actions/upload-pages-artifact@v4
        with:
          # A second attempt would find two artifacts of one name.
          name: &pages github-pages-${{ github.run_attempt }}
          path: site
      - id: pages
        if: ${{ !cancelled() && steps.site.outcome == 'success' }}
        uses: actions/deploy-pages@v4
        with:
          artifact_name: *pages
      - name: Keep the issue up to date
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
          SITE: ${{ steps.pages.outputs.page_url }}
          RESULTS: >-
            conformance: ${{ needs.conformance.result }}, benchmarks: ${{ needs.benchmarks.result }},
            sync: ${{ needs.sync.result }}, harness: ${{ needs.harness.result }}, publishing: ${{ job.status }}
        run: |
          shopt -s nullglob
          printf '%s\n\n[The run](%s)%s\n\n' "$RESULTS" "$RUN" "${SITE:+", and [its report]($SITE)"}" >issue.md
          for file in site/summary*.md results/sync/*.md; do cat "$file"; echo; done >>issue.md
          # A job that was skipped has proved nothing, so it keeps the issue open too.
          if [[ $RESULTS =~ failure|cancelled|skipped ]]; then
            ggml-harness track-issue --title "The nightly run fails" --body issue.md
          else
            ggml-harness track-issue --title "The nightly run fails" --body issue.md --close
          fi
