name: sync

on:
  schedule:
    - cron: "41 4 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency:
  group: sync

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Clone the whole histories
        run: |
          for name in ggml llama.cpp whisper.cpp; do
            git clone --quiet --bare "https://github.com/ggml-org/$name" "$RUNNER_TEMP/$name"
          done
      - name: Check the four directions
        run: |
          mkdir -p target/sync
          for direction in llama.cpp:ggml whisper.cpp:ggml ggml:llama.cpp ggml:whisper.cpp; do
            from=${direction%:*} to=${direction#*:} status=0
            ggml-harness sync check --upstream "$RUNNER_TEMP/$from" --repo "$RUNNER_TEMP/$to" \
              --max-pending 150 --out "target/sync/$from-to-$to" || status=$?
            # Above 1 the check did not run, and the issue must not be closed for that.
            if [ "$status" -gt 1 ]; then exit "$status"; fi
            page=$(printf '# %s to %s\n\n' "$from" "$to"; cat "target/sync/$from-to-$to/sync.md")
            printf '%s\n\n' "$page" >> "$GITHUB_STEP_SUMMARY"
            if [ "$status" -eq 1 ]; then printf '%s\n\n' "$page" >> target/sync/issue.md; fi
          done
      - name: Keep the issue up to date
        env:
          GH_TOKEN: ${{ github.token }}
          TITLE: ggml, llama.cpp and whisper.cpp are out of sync
        run: |
          if [ -f target/sync/issue.md ]; then
            ggml-harness track-issue --title "$TITLE" --body target/sync/issue.md
          else
            ggml-harness track-issue --title "$TITLE" --close
          fi
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: sync
          path: target/sync
