format: 1
backend: vulkan
defects:
  - id: vulkan-diag-mask-inf-workgroups
    versions: "*"
    device: lavapipe
    verdicts: [abort]
    message: maxComputeWorkGroupCount
    reason: &too_many_workgroups One dimension of the dispatch grows with the tensor and passes the device's limit of 65,535, which supports_op does not check.
    witness: DIAG_MASK_INF(type=f32,ne=[1,1,1,65536],n_past=0)
