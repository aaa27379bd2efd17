format: 1
backend: vulkan
defects:
  - id: vulkan-diag-mask-inf-workgroups
    versions: "*"
    device: lavapipe
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: &too_many One dimension of the dispatch grows with the tensor and passes the device's limit of 65,535, which supports_op does not check.
    witness: DIAG_MASK_INF(type=f32,ne=[1,1,1,65536],n_past=0)

  - id: vulkan-rms-norm-workgroups
    versions: "<1.1.1"
    also:
      [RMS_NORM+MUL, RMS_NORM+MUL+ADD, RMS_NORM+MUL+ADD+MUL, RMS_NORM+ADD, RMS_NORM+SCALE,
       RMS_NORM+SET_ROWS, RMS_NORM+MUL+ROPE, RMS_NORM+MUL+ROPE+SET_ROWS, ADD+RMS_NORM+MUL]
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: *too_many
    witness: RMS_NORM(ne=[2,1,1,66342])

  - id: vulkan-add-id-workgroups
    versions: "*"
    when: ["ne[1] > 65535 or ne[2] > 65535"]
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: *too_many
    witness: ADD_ID(ne=[1,1,65536,1],experts=3)

  - id: vulkan-group-norm-workgroups
    versions: "*"
    device: lavapipe
    when: ["groups*ne[3] > 65535"]
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: *too_many
    witness: GROUP_NORM(ne=[1,1,1,8223],groups=8)

  - id: vulkan-timestep-workgroups
    versions: "*"
    also: [ggml_conv_3d]
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: *too_many
    # The models have a few steps.
    spares_models: true
    witness: TIMESTEP_EMBEDDING(dim=2,steps=65779)
