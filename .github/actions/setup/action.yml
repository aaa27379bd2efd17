name: Set up ggml-harness
description: Puts this revision of ggml-harness on PATH, with what a leg needs to build.

inputs:
  repository:
    description: The OWNER/NAME whose releases have the program. The default is this action's.
    default: ${{ github.action_repository || github.repository }}
  conda:
    description: Whether to install micromamba, which pinned SDKs and software devices need.
    default: "false"
  trust-cache:
    description: >-
      Whether a program that had to be compiled is kept in the Actions cache. Any job can write there, so a job
      that publishes or has a write token must leave this off.
    default: "false"

outputs:
  asset:
    description: The name of this platform's file in a release of ggml-harness.
    value: ${{ steps.find.outputs.asset }}

runs:
  using: composite
  steps:
    - if: inputs.conda == 'true'
      uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      with:
        init-shell: none

    - if: runner.os == 'Windows'
      uses: ilammy/msvc-dev-cmd@0b201ec74fa43914dc39ae48a89fd1d8cb592756 # v1.13.0
      with:
        arch: ${{ runner.arch == 'ARM64' && 'arm64' || 'x64' }}

    - id: find
      name: Take the released program, if it is this revision's and runs here
      shell: bash
      env:
        REPOSITORY: ${{ inputs.repository }}
      run: | # zizmor: ignore[github-env]
        revision=$(bash "$GITHUB_ACTION_PATH/revision.sh")
        version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/../../../Cargo.toml")
        asset=ggml-harness-$RUNNER_OS-$RUNNER_ARCH.tar.gz
        # A program that was linked against a newer C library does not start.
        libc=$(getconf GNU_LIBC_VERSION 2>/dev/null || true)
        printf '%s\n' "asset=$asset" "key=ggml-harness-$RUNNER_OS-$RUNNER_ARCH-${libc// /-}-$revision" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/ggml-harness/bin" >>"$GITHUB_PATH"
        echo "GGML_HARNESS_CACHE=$RUNNER_TEMP/ggml-harness-cache" >>"$GITHUB_ENV"
        cd "$RUNNER_TEMP"
        if curl --fail --silent --location --retry 3 --output "$asset" \
          "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version/$asset" && tar -xzf "$asset" &&
          [ "$(cat ggml-harness/revision)" = "$revision" ] && ggml-harness/bin/ggml-harness --version; then
          echo released=true >>"$GITHUB_OUTPUT"
        else
          rm -rf ggml-harness
        fi

    - id: cached
      if: steps.find.outputs.released != 'true' && inputs.trust-cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/ggml-harness
        key: ${{ steps.find.outputs.key }}

    # An image has no rustup.
    - if: steps.find.outputs.released != 'true' && steps.cached.outputs.cache-hit != 'true'
      uses: dtolnay/rust-toolchain@3c5f7ea28cd621ae0bf5283f0e981fb97b8a7af9 # zizmor: ignore[superfluous-actions]
      with:
        toolchain: "1.95"

    - id: compile
      name: Compile the program
      if: steps.find.outputs.released != 'true' && steps.cached.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        # Git's own `link` would hide Microsoft's linker.
        if [ "$RUNNER_OS" = Windows ]; then PATH=$(dirname "$(command -v cl)"):$PATH; fi
        cargo install --locked --path "$GITHUB_ACTION_PATH/../../../xtask" --root ggml-harness
        bash "$GITHUB_ACTION_PATH/revision.sh" >ggml-harness/revision
        # With the pinned ggml beside it, the program needs no cargo.
        ggml-harness package --source=pinned --dry-run
        mkdir ggml-harness/bin/pinned-ggml
        cp -R ggml-harness-cache/v1/sources/llama-cpp-sys-2-*/{ggml,LICENSE} ggml-harness/bin/pinned-ggml

    # At once, since a later step may fail.
    - if: steps.compile.outcome == 'success' && inputs.trust-cache == 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/ggml-harness
        key: ${{ steps.find.outputs.key }}
