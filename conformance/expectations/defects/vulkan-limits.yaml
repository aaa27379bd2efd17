format: 1
backend: vulkan
defects:
  - id: vulkan-diag-mask-inf-workgroups
    versions: "*"
    device: lavapipe
    also:
      [RMS_NORM, RMS_NORM+MUL, RMS_NORM+MUL+ADD, RMS_NORM+MUL+ADD+MUL, RMS_NORM+ADD, RMS_NORM+SCALE,
       RMS_NORM+SET_ROWS, RMS_NORM+MUL+ROPE, RMS_NORM+MUL+ROPE+SET_ROWS, ADD+RMS_NORM+MUL, ggml_conv_3d,
       TIMESTEP_EMBEDDING]
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: One dimension of the dispatch grows with the tensor and passes the device's limit of 65,535, which supports_op does not check.
    witness: DIAG_MASK_INF(type=f32,ne=[1,1,1,65536],n_past=0)
