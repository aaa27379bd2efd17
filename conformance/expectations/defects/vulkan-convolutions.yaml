format: 1
backend: vulkan
defects:
  - id: vulkan-depthwise-filter-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: The filter is read as if it were packed, whatever its strides.
    witness: CONV_2D_DW(type_a=f32,type_b=f32,in=[1,1],ic=1,kernel=[1,2],batch=1,stride=[1,1],pad=[0,1],dilation=[1,1],data=uniform,order=whcn,layout_a=gap100)

  - id: vulkan-depthwise-input-gaps
    versions: "*"
    when: ["order = cwhn", "layout_b = rowgap|gaps"]
    verdicts: [wrong]
    reason: An input with its channels innermost is read as if it had no gaps.
    witness: CONV_2D_DW(type_a=f32,type_b=f32,in=[2,1],ic=1,kernel=[1,1],batch=1,stride=[1,1],pad=[0,0],dilation=[1,1],data=uniform,order=cwhn,layout_b=gap100)

  - id: vulkan-ssm-conv-half-filter
    versions: "*"
    when: ["type_a = f16|bf16"]
    verdicts: [wrong]
    reason: The shader reads the filter as f32, and supports_op checks only the type of the input.
    witness: SSM_CONV(type_a=f16,type_b=f32,in=1,ic=1,kernel=1,batch=1,data=uniform)

  - id: vulkan-ssm-conv-element-strides
    versions: "*"
    when: ["layout_a = transposed|strided or layout_b = transposed|strided"]
    verdicts: [wrong]
    reason: The shader has no stride for a row's elements, and nothing checks that they are adjacent.
    witness: SSM_CONV(type_a=f32,type_b=f32,in=2,ic=2,kernel=2,batch=1,data=uniform,layout_a=perm1023)

  - id: vulkan-depthwise-one-column
    versions: "*"
    when: ["order = cwhn", "in[0] = 1", "in[1] > 1", "ic > 1"]
    verdicts: [abort]
    message: fatal error
    reason: As on the CPU, a packed input with its channels innermost is not recognised when it is one pixel wide.
    witness: CONV_2D_DW(in=[1,2],ic=2,order=cwhn)
