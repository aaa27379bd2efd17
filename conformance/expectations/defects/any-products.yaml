format: 1
backend: any
defects:
  - id: conv-1d-mixes-batches
    versions: "<1.0.0"
    when: ["batch > 1", "oc > 1"]
    verdicts: [wrong]
    modelled: mixes_batches_and_channels
    reason: The product has batches inside channels, and the constructor reshapes it as if channels were inside batches.
    witness: ggml_conv_1d(type_a=f16,oc=2,batch=2)

  - id: conv-1d-ph-mixes-batches
    versions: "<1.0.0"
    when: ["batch > 1", "oc > 1"]
    verdicts: [wrong]
    modelled: mixes_batches_and_channels
    reason: The product has batches inside channels, and the constructor reshapes it as if channels were inside batches.
    witness: ggml_conv_1d_ph(type_a=f16,oc=2,batch=2)
