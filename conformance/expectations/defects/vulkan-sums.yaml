format: 1
backend: vulkan
defects:
  - id: vulkan-sum-gaps
    versions: "*"
    when: ["layout_a = rowgap|gaps"]
    verdicts: [wrong]
    reason: The whole tensor is summed as one contiguous row, while supports_op asks only for contiguous rows.
    witness: SUM(type=f32,ne=[5,3,2,4],data=exact,layout_a=gap100,seed=1)

  - id: vulkan-repeat-back-offset
    versions: "*"
    when: ["layout_a = offset"]
    verdicts: [wrong]
    reason: The shader does not add what the input's offset leaves over the device's alignment.
    witness: REPEAT_BACK(type=f32,ne=[5,3,2,4],nr=[2,3,2,2],data=exact,layout_a=off1,seed=1)

  - id: vulkan-upscale-antialias-aligned
    versions: "*"
    when: ["antialias = 1", "align_corners = 1"]
    verdicts: [wrong]
    modelled: short_filter
    reason: As on the CPU, with aligned corners the filter's range stops one pixel short.
    witness: UPSCALE(type=f32,mode=bilinear,ne=[5,3,2,4],align_corners=1,antialias=1,to=[11,2,3,3],data=uniform,seed=1)
