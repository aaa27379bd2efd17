format: 1
backend: vulkan
defects:
  - id: vulkan-mul-mat-id-ids-stride
    versions: "*"
    when: ["layout_ids = transposed|strided"]
    also: &chains
      [MUL_MAT_ID+MUL, MUL_MAT_ID+ADD_ID+MUL, MUL_MAT_ID+MUL_MAT_ID+GLU, MUL_MAT_ID+ADD_ID+MUL_MAT_ID+ADD_ID+GLU]
    verdicts: [wrong, hang]
    reason: The product's shaders index `data_ids` with no stride between a token's ids. What lies in a gap then chooses the expert, and a GPU that faults on that read never answers.
    witness: MUL_MAT_ID(k=1,m=1,n=2,experts=2,used=2,layout_ids=perm1023)

  - id: vulkan-mul-mat-id-ids-offset
    versions: "*"
    when: ["n > 8", "layout_ids = offset"]
    also: *chains
    verdicts: [wrong]
    reason: With more than 8 tokens, ggml_vk_mul_mat_id_q_f16 adds what the ids' offset leaves over the device's alignment twice.
    witness: MUL_MAT_ID(type_a=f32,type_b=f32,k=48,m=12,n=9,experts=3,used=2,b_rows=2,routing=skewed,data=lattice,layout_ids=off1,seed=1)

  - id: vulkan-mul-mat-id-ids-layout
    versions: "*"
    device: lavapipe
    when: ["n > 8", "layout_ids = permuted"]
    also: *chains
    verdicts: [wrong]
    reason: With more than 8 tokens, the ids are bound with nb[2] as their size. A driver that checks bounds gives zeros past that.
    witness: MUL_MAT_ID(k=8,m=4,n=9,experts=3,used=2,layout_ids=perm0321)

  - id: vulkan-mul-mat-id-token-in-16-bits
    versions: "*"
    when: ["n > 65536"]
    verdicts: [wrong]
    slow: true
    reason: A token's number is held in 16 bits, so tokens from 65,536 on are never written.
    witness: MUL_MAT_ID(k=1,m=1,n=65537)

  - id: vulkan-mul-mat-vector-offset
    versions: "*"
    when: ["n < 9", "layout_a = offset or layout_b = offset"]
    also: [MUL_MAT_ID]
    verdicts: [abort]
    message: misalign_bytes == 0
    reason: The matrix-vector shaders need operands at the device's alignment. The matrix-matrix ones and supports_op do not.
    witness: MUL_MAT(type_a=f16,layout_a=off1)

  - id: vulkan-mul-mat-vector-bf16
    versions: "*"
    when: ["n < 9", "type_b = bf16"]
    also: [MUL_MAT_ID]
    verdicts: [abort]
    message: b_type == GGML_TYPE_F32
    reason: supports_op accepts bf16 activations, and there is no matrix-vector shader for them.
    witness: MUL_MAT(type_a=bf16,type_b=bf16)

  - id: vulkan-mul-mat-id-vector-f16
    versions: "*"
    when: ["n < 9", "type_b = f16"]
    verdicts: [abort]
    message: b_type == GGML_TYPE_F32
    reason: supports_op accepts f16 activations, and for up to 8 tokens there is no shader for them.
    witness: MUL_MAT_ID(type_a=f16,type_b=f16)

  - id: vulkan-mul-mat-ignores-source-hint
    versions: "*"
    when: ["src = f32|bf16|f16"]
    also: [MUL_MAT_ID]
    verdicts: [wrong]
    modelled: ignores_src_hint
    reason: ggml_prec_set_src forbids converting activations below a rank, and MUL_MAT never reads it. MUL_MAT_ID only declines F32.
    witness: MUL_MAT(type_a=f16,n=2,bs=[1,2],acc=f32,src=f32)

  - id: vulkan-mul-mat-vector-view-f16
    versions: "<1.1.1"
    when: ["n = 1", "type_a = f16", "type_b = f16", "layout_a != dense"]
    verdicts: [abort]
    message: src1->type == GGML_TYPE_F32
    reason: ggml_vk_mul_mat gives one token and a view of f16 weights to shaders that take only f32 activations.
    witness: MUL_MAT(type_a=f16,type_b=f16,k=16,m=4,layout_a=gap800)
