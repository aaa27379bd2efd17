format: 1
backend: cuda
defects:
  - id: cuda-norm-grid
    versions: "<1.1.1"
    when: ["ne[2] > 65535 or ne[3] > 65535"]
    also:
      [NORM, L2_NORM, NORM+MUL+ADD, NORM+SCALE, RMS_NORM+MUL, RMS_NORM+MUL+ADD, RMS_NORM+MUL+ADD+MUL,
       RMS_NORM+ADD, RMS_NORM+SCALE, RMS_NORM+SET_ROWS, ADD+RMS_NORM+MUL]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in norm.cu, and passes CUDA's limit of 65,535.
    witness: RMS_NORM(ne=[2,1,1,66342])

  - id: cuda-norm-and-rope-grid
    versions: "<1.1.1"
    when: ["heads_tokens_batches[1] > 65535 or heads_tokens_batches[2] > 65535"]
    also: [RMS_NORM+MUL+ROPE+SET_ROWS]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in norm.cu and rope.cu, and passes CUDA's limit of 65,535.
    witness: RMS_NORM+MUL+ROPE(n_dims=2,heads_tokens_batches=[1,65571,1])

  - id: cuda-pad-grid
    versions: "<1.1.1"
    when: ["ne[1] > 65000 or ne[2]*ne[3] > 4096"]
    verdicts: [abort]
    message: invalid argument
    reason: pad.cu launches a grid of the output's rows by its planes, and either may pass CUDA's limit of 65,535.
    witness: PAD(ne=[1,1,1,66452],right=[0,0,0,1])

  - id: cuda-rows-grid
    versions: "*"
    when: ["ne[2] > 65535 or ne[3] > 65535"]
    also: [PAD_REFLECT_1D, CONCAT]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in cumsum.cu, pad_reflect_1d.cu and concat.cu, and passes CUDA's limit of 65,535.
    witness: CUMSUM(ne=[1,1,65553,2])

  - id: cuda-soft-max-grid
    versions: "*"
    when: ["ne[2]*nr[0] > 65535 or ne[3]*nr[1] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in softmax.cu, and passes CUDA's limit of 65,535.
    witness: SOFT_MAX(ne=[1,1,66014,1])

  - id: cuda-tri-grid
    versions: "*"
    when: ["ne[1] > 65535 or ne[2] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in tri.cu, and passes CUDA's limit of 65,535.
    witness: TRI(ne=[2,66490,1],keep=lower_diag)

  - id: cuda-repeat-back-grid
    versions: "*"
    when: ["ne[1] > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in binbcast.cu, and passes CUDA's limit of 65,535.
    witness: REPEAT_BACK(ne=[1,66327,1,1],nr=[1,1,2,1])

  - id: cuda-timestep-grid
    versions: "*"
    when: ["steps > 65535"]
    verdicts: [abort]
    message: invalid argument
    reason: One of the grid's last two dimensions grows with the tensor in tsembd.cu, and passes CUDA's limit of 65,535.
    witness: TIMESTEP_EMBEDDING(dim=2,steps=65779)
