name: Set up ggml-harness
description: Puts this revision of ggml-harness on PATH, with what a leg needs to build.

inputs:
  conda:
    description: Whether to install micromamba, which pinned SDKs and software devices need.
    default: "false"
  cache:
    description: A name under which ggml's builds are kept between runs. Empty keeps none.
    default: ""

runs:
  using: composite
  steps:
    - if: inputs.conda == 'true'
      uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none

    - if: runner.os == 'Windows'
      uses: ilammy/msvc-dev-cmd@v1

    - id: harness
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../../.."
        revision=$(find Cargo.* backends conformance matrices reports xtask -type f | sort |
          git hash-object --stdin-paths | git hash-object --stdin)
        echo "revision=$revision" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/ggml-harness/bin" >>"$GITHUB_PATH"
        echo "GGML_HARNESS_CACHE=$RUNNER_TEMP/ggml-harness-cache" >>"$GITHUB_ENV"

    # cargo also downloads the pinned ggml.
    - uses: dtolnay/rust-toolchain@master
      with:
        toolchain: "1.95"

    - id: program
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/ggml-harness
        key: ggml-harness-${{ runner.os }}-${{ runner.arch }}-${{ steps.harness.outputs.revision }}

    - if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        # Git's own `link` would hide Microsoft's linker.
        if [ "$RUNNER_OS" = Windows ]; then rm -f /usr/bin/link.exe; fi
        cargo install --locked --path "$GITHUB_ACTION_PATH/../../../xtask" --root "$RUNNER_TEMP/ggml-harness"

    # With the last run's objects, only what a change touches is compiled. SDKs are quicker to download.
    - if: inputs.cache != ''
      uses: actions/cache@v5
      with:
        path: |
          ${{ runner.temp }}/ggml-harness-cache/v1/sources
          ${{ runner.temp }}/ggml-harness-cache/v1/workbenches
          ${{ runner.temp }}/ggml-harness-cache/v1/scratch
        key: builds-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache }}/${{ github.run_id }}
        restore-keys: builds-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache }}/
