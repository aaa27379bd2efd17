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

  - id: amx-does-not-broadcast
    versions: "*"
    isa: [sapphirerapids]
    when: ["buffer = AMX", "nr[0]*nr[1] > 1"]
    verdicts: [wrong, crash]
    reason: The kernels of amx/mmq.cpp find the weights by the output's batch index without dividing by the repeats, so they read past a matrix that is broadcast.
    witness: MUL_MAT(type_a=q4_0,k=32,m=32,nr=[2,1],buffer=AMX)
