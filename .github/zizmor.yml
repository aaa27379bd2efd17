rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions are trusted as its runners are.
        actions/*: ref-pin
        "*": hash-pin
