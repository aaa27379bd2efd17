# Keeps one comment on a pull request up to date. Call it on `workflow_run`: see docs/ci.md.
# It checks out nothing of the pull request, and reads the run's artifact only as data.
name: Comment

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

permissions: {}

jobs:
  comment:
    # A fork's run that awaits approval has ended too, with `action_required`.
    if: >-
      github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.conclusion != 'action_required'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency: comment-${{ github.event.workflow_run.head_sha }}
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.harness-repository }}
          ref: ${{ inputs.harness-ref }}
          path: .ggml-harness
          persist-credentials: false
      - uses: ./.ggml-harness/.github/actions/setup
        with:
          repository: ${{ inputs.harness-repository }}
      # With a pattern, a run that left no report is no error.
      - uses: actions/download-artifact@v8
        with:
          pattern: report
          path: report
          merge-multiple: true
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
          CONCLUSION: ${{ github.event.workflow_run.conclusion }}
          RUN: ${{ github.event.workflow_run.html_url }}
        run: ggml-harness comment report --head="$HEAD" --commit="$COMMIT" --conclusion="$CONCLUSION" --run-url="$RUN"
