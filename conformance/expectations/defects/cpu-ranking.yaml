format: 1
backend: cpu
defects:
  - id: argmax-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: The kernel takes each row to be contiguous, which only a debug build checks.
    witness: ARGMAX(ne=[2,2],layout_a=perm1023,seed=1)

  - id: argsort-strides
    versions: "*"
    when: &has_uneven_rows ["layout_a = gaps|permuted|transposed|strided"]
    verdicts: [wrong, crash]
    reason: &assumes_even_rows The kernel takes rows to be contiguous and evenly spaced, and nothing checks that they are.
    witness: ARGSORT(ne=[5,3,2,1],layout_a=perm0213)

  - id: argsort-top-k-strides
    versions: "*"
    when: *has_uneven_rows
    verdicts: [wrong, crash]
    reason: *assumes_even_rows
    witness: ggml_argsort_top_k(ne=[5,3,2,1],k=2,layout_a=perm0213)

  - id: top-k-strides
    versions: "*"
    when: *has_uneven_rows
    verdicts: [wrong, crash]
    reason: *assumes_even_rows
    witness: TOP_K(ne=[5,3,2,1],k=2,layout_a=perm0213)

  - id: count-equal-batches
    versions: "*"
    when: ["ne[2] > 1 or ne[3] > 1"]
    verdicts: [wrong, crash]
    reason: The kernel splits a row's number into indices with the wrong extents, so past the first matrix it compares the wrong rows.
    witness: COUNT_EQUAL(batched=1,ne=[17,5,2,1])
