format: 1
backend: cuda
defects:
  - id: cuda-argmax-of-masked-row
    versions: "*"
    when: ["data = masked"]
    verdicts: [wrong]
    message: an element is poison
    reason: argmax.cu starts from -FLT_MAX at index -1, so a row that is all minus infinity gives -1. That has the bits of poison.
    witness: ARGMAX(type=f32,ne=[1,3],data=masked,threads=7,seed=204082968)

  - id: cuda-router-ends-the-graph
    versions: "*"
    when: ["normalise = 1", "scale = 1"]
    also: [SIGMOID+ARGSORT+GET_ROWS]
    verdicts: [crash]
    reason: After the weights are normalised, ggml_cuda_topk_moe_fusion looks for a SCALE without checking that the graph has another node.
    witness: SOFT_MAX+ARGSORT+GET_ROWS(experts=128,tokens=1,used=8,normalise=1)
