# Releases ggml-harness itself, for the tag that is `v` and the version in Cargo.toml.
name: Binaries

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  compile:
    strategy:
      matrix:
        # The image has the oldest C library of any leg.
        include:
          - {runner: ubuntu-24.04, container: "ubuntu:22.04"}
          - {runner: ubuntu-24.04-arm, container: "ubuntu:22.04"}
          - {runner: windows-2025, container: ""}
          - {runner: windows-11-arm, container: ""}
          - {runner: macos-26, container: ""}
          - {runner: macos-15-intel, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images]
    timeout-minutes: 90
    env:
      GGML_HARNESS_HOME: ${{ github.repository }}@${{ github.ref_name }}
    steps:
      - if: matrix.container != ''
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends build-essential ca-certificates curl git
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: setup
        uses: ./.github/actions/setup
      - env:
          ASSET: ${{ steps.setup.outputs.asset }}
        run: |
          test "$(ggml-harness --version)" = "ggml-harness ${GITHUB_REF_NAME#v}"
          cp LICENSE "$RUNNER_TEMP/ggml-harness"
          (cd "$RUNNER_TEMP" && tar -czf - ggml-harness) >"$ASSET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: ${{ steps.setup.outputs.asset }}
          if-no-files-found: error

  publish:
    needs: compile
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." -- *.tar.gz SHA256SUMS
