format: 1
backend: cpu
defects:
  # Not left to the baseline, since each ISA level repacks other types and it has only those that were run.
  - id: mul-mat-id-repack-element-stride
    versions: "*"
    when: ["buffer = CPU_REPACK", "layout_b = transposed|strided"]
    verdicts: [abort]
    message: nb10 == ggml_type_size
    reason: supports_op accepts activations whose rows are not contiguous, and the repacked kernel asserts.
    witness: MUL_MAT_ID(type_a=q4_0,m=8,n=2,experts=2,buffer=CPU_REPACK,layout_b=perm2103)
