format: 1
backend: cpu
defects:
  - id: cross-entropy-ignores-outer-strides
    versions: "*"
    when: ["layout_logits = gaps|permuted or layout_labels = gaps|permuted", "ne[2] > 1 or ne[3] > 1"]
    verdicts: [wrong, crash]
    reason: >-
      The kernel asks only for contiguous rows, but finds row r at r times the row stride, so it
      ignores the strides of dimensions 2 and 3. On a permuted view it reads past the end.
    witness: CROSS_ENTROPY_LOSS(ne=[2,1,1,2],layout_logits=gap001)

  - id: cross-entropy-back-reads-labels-as-f32
    versions: "*"
    when: ["type = f32", "type_labels != f32"]
    verdicts: [wrong, crash]
    reason: The kernel never looks at the type of the labels. It reads them as f32, and so past their end.
    witness: CROSS_ENTROPY_LOSS_BACK(type_labels=f16,ne=[2,1,1,1])

  - id: cross-entropy-back-writes-f32
    versions: "*"
    when: ["type != f32"]
    verdicts: [out_of_bounds, crash]
    reason: >-
      The kernel is chosen by the type of the loss's gradient, while the result has the type of the
      logits. So it writes f32 values into a result of half their size.
    witness: CROSS_ENTROPY_LOSS_BACK(type=f16,ne=[2,1,1,1])
