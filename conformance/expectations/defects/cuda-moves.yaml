format: 1
backend: cuda
defects:
  - id: cuda-acc-swapped-strides
    versions: "*"
    when: ["parent = swapped"]
    verdicts: [wrong]
    reason: acc.cu finds the box by dividing by nb3, nb2 and nb1 in turn, which holds only if they descend.
    witness: ACC(type=f32,ne=[1,2,5,1],before=[0,0,0,0],step=[1,1,1,1],after=[0,2,2,0],parent=swapped,threads=6,runs=2,seed=653897781)

  - id: cuda-cpy-quantises-along-memory
    versions: "*"
    when: ["type = f32", "type_dst = quantised", "layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: cpy_f32_q reads the values of a block from consecutive addresses, whatever the stride.
    witness: CPY(type=f32,type_dst=q8_0,ne=[64,3,2,4],reshape=none,layout_a=perm3210,seed=1)

  - id: cuda-cpy-dequantises-along-memory
    versions: "*"
    when: ["type = quantised", "type_dst = f32", "layout_dst = transposed|strided"]
    verdicts: [wrong, out_of_bounds]
    reason: cpy_q_f32 writes the values of a block to consecutive addresses, whatever the stride.
    witness: CPY(type=q8_0,type_dst=f32,ne=[64,3,2,4],reshape=none,layout_dst=perm3210,seed=1)

  - id: cuda-pad-wraps-once
    versions: "*"
    when: ["border = laps"]
    verdicts: [wrong]
    modelled: wraps_once
    reason: wrap_around in pad.cu adds the size once, so padding wider than the tensor is read from before it.
    witness: PAD(type=f32,border=laps,ne=[5,3,2,4],left=[7,1,1,1],right=[3,2,1,2],seed=1)

  - id: cuda-diag-mask-inf-is-finite
    versions: "<1.0.0"
    verdicts: [wrong]
    modelled: finite_mask
    reason: ggml.h promises minus infinity, and diagmask.cu subtracts FLT_MAX. A softmax does not notice.
    witness: DIAG_MASK_INF(type=f32,ne=[5,3,2,4],n_past=1,seed=1)
