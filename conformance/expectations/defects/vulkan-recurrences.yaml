format: 1
backend: vulkan
defects:
  - id: vulkan-gated-delta-net-key-strides
    versions: "*"
    when: ["layout_q = rowgap|gaps|permuted or layout_k = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: &strides_of_q The shader addresses k with the strides of q.
    witness: GATED_DELTA_NET(sizes=model,head_size=32,heads_tokens_sequences=[1,1,2],layout_k=gap100)

  - id: vulkan-gated-delta-net-cpy-key-strides
    versions: "*"
    when: ["layout_q = rowgap|gaps|permuted or layout_k = rowgap|gaps|permuted"]
    verdicts: [wrong]
    reason: *strides_of_q
    witness: GATED_DELTA_NET+CPY(sizes=model,head_size=32,heads_tokens_sequences=[1,1,2],layout_k=gap100)

  - id: vulkan-rwkv-wkv6-head-size
    versions: "*"
    when: ["head_size != 64"]
    verdicts: [wrong, out_of_bounds, nondeterministic]
    reason: &heads_of_64 The shader is written for heads of 64, and supports_op accepts any. With shorter heads, its workgroups race to write the same elements.
    witness: RWKV_WKV6(type=f32,sizes=any,head_size=1,heads_tokens_sequences=[1,1,2],memory=short)

  - id: vulkan-rwkv-wkv7-head-size
    versions: "*"
    when: ["head_size != 64"]
    verdicts: [wrong, out_of_bounds, nondeterministic]
    reason: *heads_of_64
    witness: RWKV_WKV7(type=f32,sizes=any,head_size=1,heads_tokens_sequences=[1,1,2],memory=short)

  - id: vulkan-ssm-scan-ids-stride
    versions: "*"
    when: ["layout_ids = strided"]
    verdicts: [wrong, crash, hang]
    reason: The vector `ids` is read as contiguous, and nothing checks that it is. What lies in a gap then indexes the states, and a GPU that faults on that read never answers.
    witness: SSM_SCAN(type=f32,sizes=model,rates=per_head,d_state=128,head_size=16,heads=1,groups_tokens_sequences=[1,1,2],spare=0,snapshots=2,memory=short,layout_ids=perm1230+gap001,seed=2)

  - id: vulkan-ssm-scan-extra-rows
    versions: "*"
    device: lavapipe
    when: ["d_state = 256", "head_size % 32", "heads % 2", "groups_tokens_sequences[0] % 2"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: A workgroup takes d_state / subgroup size rows, and does not check them. supports_op asks for a multiple of 16, and subgroups of 8 need 32.
    witness: SSM_SCAN(sizes=model,rates=per_head,d_state=256,head_size=16,snapshots=2,memory=short)
