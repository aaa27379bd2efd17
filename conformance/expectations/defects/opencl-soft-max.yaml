format: 1
backend: opencl
defects:
  - id: opencl-soft-max-subgroup-size
    versions: "*"
    device: Intel's CPU runtime
    when: ["ne[0] > 8"]
    verdicts: [wrong]
    reason: &one_subgroup >-
      Up to 32 work-items share a row, and its maximum and sum are taken over one subgroup. The kernel asks
      for a subgroup size only on Adreno, so with Intel's 8 or 16 each part of the row sums to 1 on its own.
    code: [softmax_f32.cl]
    witness: SOFT_MAX(ne=[33,1,1,1])

  - id: opencl-router-subgroup-size
    versions: "*"
    device: Intel's CPU runtime
    when: ["experts > 8"]
    also: [ARGSORT+GET_ROWS+SOFT_MAX]
    verdicts: [wrong]
    reason: *one_subgroup
    code: [softmax_f32.cl]
    witness: SOFT_MAX+ARGSORT+GET_ROWS(experts=33)

  - id: opencl-soft-max-half-input
    versions: "*"
    when: ["type = f16|bf16"]
    verdicts: [wrong, out_of_bounds]
    reason: The kernel reads and writes f32, and supports_op does not check the type.
    witness: SOFT_MAX(type=f16)

  - id: opencl-soft-max-sinks-stride
    versions: "*"
    when: ["layout_sinks = strided"]
    verdicts: [wrong]
    reason: The vector `sinks` is read as contiguous, and nothing checks that it is.
    witness: SOFT_MAX(nr=[2,1],sinks=1,layout_sinks=perm1230+gap001)

  - id: opencl-router-bias-offset
    versions: "*"
    device: Intel's CPU runtime
    when: ["bias = 1", "layout_logits = offset"]
    verdicts: [crash]
    reason: Its ADD of one row to many loads four floats at a time, whatever the alignment of the view.
    witness: ARGSORT+GET_ROWS+SOFT_MAX(experts=8,bias=1,layout_logits=off1)
