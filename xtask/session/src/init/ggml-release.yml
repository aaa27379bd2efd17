name: ggml release

on:
  workflow_dispatch:
    inputs:
      allow-removals:
        description: Publish although archives or files of the last release are gone.
        type: boolean
        default: false

permissions: {}

jobs:
  release:
    permissions: {attestations: write, contents: write, id-token: write}
    uses: @REPOSITORY@/.github/workflows/release.yml@@REVISION@
    with:
      harness-repository: @REPOSITORY@
      harness-ref: '@REVISION@'
      allow-removals: ${{ inputs.allow-removals }}
