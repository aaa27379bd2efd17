format: 1
backend: any
defects:
  - id: rope-gradient-ignores-offset
    versions: "*"
    when: ["gradient_of = a", "n_offs > 0"]
    verdicts: [wrong]
    reason: ggml_compute_backward does not give ROPE_BACK the offset, so it rotates other elements than ROPE did.
    witness: ROPE(n_dims=2,n_offs=2,max_pos=8,gradient_of=a)

  - id: soft-max-sinks-have-no-gradient
    versions: "*"
    when: ["gradient_of = sinks"]
    verdicts: [crash, abort]
    reason: ggml_compute_backward gives the sinks no gradient, and then compares their shape with that null tensor's.
    witness: SOFT_MAX(mask=f16,sinks=1,gradient_of=sinks)
