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

  - id: vulkan-cumsum-extra-rows
    versions: "<1.1.1"
    device: NVIDIA
    when: ["ne[1]*ne[2]*ne[3] > 512", "ne[1]*ne[2]*ne[3] % 512"]
    verdicts: [out_of_bounds, hang]
    reason: More than 512 rows are dispatched as a multiple of 512, and cumsum.comp does not check its row. A driver that checks no bounds writes past the output, or faults and never answers.
    witness: CUMSUM(type=f32,ne=[2,42,6,4],data=positive,layout_a=off4,threads=4,runs=2,seed=3854269584)

  - id: vulkan-cumsum-long-row-offset
    versions: "*"
    device: NVIDIA
    when: ["ne[0] > 4096", "layout_a = offset"]
    verdicts: [abort]
    message: misalign_bytes == 0
    reason: For fewer long rows than the device has cores, ggml_vk_cumsum takes two passes, which need the input at the device's alignment.
    witness: CUMSUM(type=f32,ne=[5111,1,3,3],data=offset,layout_a=off3,threads=1,runs=2,seed=1330878187)
