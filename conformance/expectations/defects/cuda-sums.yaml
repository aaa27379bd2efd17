format: 1
backend: cuda
defects:
  - id: cuda-pool-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    also: [POOL_2D]
    verdicts: [wrong]
    reason: pool1d.cu and pool2d.cu address their input as contiguous, and supports_op accepts any layout.
    witness: POOL_1D(type=f32,pool=max,ne=[7,5,2,3],kernel=3,stride=2,pad=1,data=exact,layout_a=gap100,seed=1)

  - id: cuda-cumsum-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: cumsum_kernel is given the stride of a row's elements, and does not use it.
    witness: CUMSUM(type=f32,ne=[5,3,2,4],data=exact,layout_a=perm3210,seed=1)

  - id: cuda-cumsum-long-row-strides
    versions: "*"
    when: ["ne[0] > 8192", "ne[1]*ne[2]*ne[3] > 1", "layout_a = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: cumsum_cuda hands a few long rows to CUB one by one, as if each started where the last ended.
    witness: CUMSUM(type=f32,ne=[65547,1,1,2],data=offset,layout_a=perm0231+gap220,seed=595439946)

  - id: cuda-upscale-antialias-aligned
    versions: "*"
    when: ["antialias = 1", "align_corners = 1"]
    verdicts: [wrong]
    modelled: short_filter
    reason: As on the CPU, with aligned corners the filter's range in upscale.cu stops one pixel short.
    witness: UPSCALE(type=f32,mode=bilinear,ne=[5,3,2,4],align_corners=1,antialias=1,to=[11,2,3,3],seed=1)
