format: 1
backend: vulkan
defects:
  - id: vulkan-graph-squares-a-fused-node
    versions: "*"
    when: ["model = random"]
    verdicts: [wrong]
    message: A fused node is both operands of the next
    reason: As in SIGMOID+MUL and RMS_NORM+MUL+ROPE+SET_ROWS, f(x) * f(x) is fused like f(x) * b.
    witness: GRAPH(model=random,type=mxfp4,route=device,drive=rewire,nodes=5-6,width=32,tokens=1,seed=1321078300)

  - id: vulkan-graph-view-off-alignment
    versions: "*"
    when: ["model = random"]
    verdicts: [abort]
    message: misalign_bytes == 0
    reason: As in MUL_MAT alone, some shaders need a view to start at the device's alignment, and supports_op does not ask for that.
    witness: GRAPH(model=random,type=f16,route=split,drive=once,nodes=6-7,width=2,tokens=1,seed=2356801435)
