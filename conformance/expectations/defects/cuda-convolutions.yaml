format: 1
backend: cuda
defects:
  - id: cuda-depthwise-filter-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: conv2d-dw.cu reads the filter as if it were packed, whatever its strides.
    witness: CONV_2D_DW(type_a=f32,type_b=f32,in=[8,6],ic=3,kernel=[3,2],batch=2,stride=[2,2],pad=[1,1],dilation=[2,2],data=lattice,order=whcn,layout_a=gap100,seed=1)

  - id: cuda-depthwise-input-gaps
    versions: "*"
    when: ["order = cwhn", "layout_b = rowgap|gaps"]
    verdicts: [wrong]
    reason: conv2d-dw.cu reads an input with its channels innermost as if it had no gaps.
    witness: CONV_2D_DW(type_a=f32,type_b=f32,in=[8,6],ic=3,kernel=[3,2],batch=2,stride=[2,2],pad=[1,1],dilation=[2,2],data=lattice,order=cwhn,layout_b=gap100,seed=1)

  - id: cuda-depthwise-one-column
    versions: "*"
    when: ["order = cwhn", "in[0] = 1", "in[1] > 1", "ic > 1"]
    verdicts: [abort]
    message: Unsupported memory layout
    reason: As on the CPU, ggml_is_contiguous_channels does not recognise a packed input that is one pixel wide.
    witness: CONV_2D_DW(type_a=f16,type_b=f32,in=[1,3],ic=3,kernel=[3,3],batch=1,stride=[2,2],pad=[1,1],dilation=[1,1],data=lattice,order=cwhn,threads=3,seed=3743772178)
