name: ggml comment

on:
  # A fork's own run may not write. This one may, and it runs none of the fork's code.
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [ggml]
    types: [completed]

permissions: {}

jobs:
  comment:
    permissions: {actions: read, contents: read, pull-requests: write}
    uses: @REPOSITORY@/.github/workflows/comment.yml@@REVISION@
    with:
      harness-repository: @REPOSITORY@
      harness-ref: '@REVISION@'
