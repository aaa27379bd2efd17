name: ggml

on:
  pull_request:
  # These runs leave the builds that pull requests start from.
  push:
    branches: [@BRANCH@]

permissions:
  contents: read

concurrency:
  group: ggml-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ggml:
    uses: @REPOSITORY@/.github/workflows/matrix.yml@@REVISION@
    with:
      harness-repository: @REPOSITORY@
      harness-ref: '@REVISION@'
      profile: @PROFILE@
      base: parent
