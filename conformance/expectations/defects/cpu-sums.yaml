format: 1
backend: cpu
defects:
  - id: sum-f32-element-stride
    versions: "<1"
    when: ["type = f32", "layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: &assumes_whole_rows The kernel takes each row to be contiguous, which only a debug build checks.
    witness: SUM(ne=[2,1,1,2],layout_a=perm1230+gap111)

  - id: sum-narrow-element-stride
    versions: "*"
    when: ["type = f16|bf16", "layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: *assumes_whole_rows
    witness: SUM(type=f16,ne=[2,1,1,2],layout_a=perm1230)

  - id: mean-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: *assumes_whole_rows
    witness: MEAN(ne=[2,1,1,2],layout_a=perm1230)

  - id: pool-1d-bf16
    versions: "*"
    when: ["type = bf16"]
    verdicts: [wrong]
    reason: &reads_f16 Any input that is not f32 is read as f16, which only a debug build checks.
    witness: POOL_1D(type=bf16)

  - id: pool-2d-bf16
    versions: "*"
    when: ["type = bf16"]
    verdicts: [wrong]
    reason: *reads_f16
    witness: POOL_2D(type=bf16)

  - id: pool-1d-strides
    versions: "*"
    when: ["layout_a = gaps|permuted|transposed|strided"]
    verdicts: [wrong, crash]
    reason: The kernel takes rows to be contiguous and evenly spaced, and nothing checks that they are.
    witness: POOL_1D(pool=avg,ne=[1,1,1,2],layout_a=gap001)

  - id: pool-2d-strides
    versions: "*"
    when: ["layout_a = gaps|permuted|transposed|strided"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: >-
      The kernel takes rows to be contiguous, and steps by planes until it passes the input's last byte. On a view it pools
      the wrong planes, and too many, so it writes past its output.
    witness: POOL_2D(ne=[1,1,1,2],layout_a=gap001)

  - id: pool-2d-back-gradient-strides
    versions: "*"
    when: ["layout_grad = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The kernel reads the gradient as if it were contiguous, and nothing checks that it is.
    witness: POOL_2D_BACK(pool=avg,ne=[1,2,1,1],layout_grad=gap100)

  - id: pool-2d-back-input-as-output
    versions: "*"
    when: ["pool = max", "type = f16|bf16 or layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The kernel looks for the maxima with the type and the strides of its output, which is contiguous f32.
    witness: POOL_2D_BACK(pool=max,type=f16,ne=[7,5,1,1],kernel=[2,2])

  - id: upscale-antialias-aligned
    versions: "*"
    when: ["antialias = 1", "align_corners = 1"]
    verdicts: [wrong]
    modelled: short_filter
    reason: With aligned corners the filter's range stops one pixel short, so enlarging repeats pixels and does not interpolate.
    witness: UPSCALE(mode=bilinear,ne=[2,1,1,1],align_corners=1,antialias=1,to=[3,1,1,1])
