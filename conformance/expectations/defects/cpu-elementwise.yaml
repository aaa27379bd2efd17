format: 1
backend: cpu
defects:
  - id: clamp-ignores-outer-strides
    versions: "<1.0.0"
    when: ["layout_a = gaps|permuted"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: The kernel steps through all rows with the row stride, and ignores the strides of dimensions 2 and 3.
    witness: CLAMP(type=f32,ne=[1,2,2,1],min=0,max=100,data=positive,layout_a=gap010)

  - id: gelu-quick-table-overflows
    versions: "<1.0.0"
    verdicts: [wrong]
    modelled: table_overflows
    reason: An f32 input past the range of f16 is looked up in the f16 table as infinity, and gives inf or NaN.
    witness: GELU_QUICK(type=f32,ne=[8,1,1,1],data=wide)

  - id: geglu-quick-table-overflows
    versions: "<1.0.0"
    verdicts: [wrong]
    modelled: table_overflows
    reason: An f32 input past the range of f16 is looked up in the f16 table as infinity, and gives inf or NaN.
    witness: GEGLU_QUICK(type=f32,ne=[8,1,1,1],data=wide)

  - id: expm1-cancels
    versions: "*"
    precision: [cpu, cpu-f16-sums]
    verdicts: [wrong]
    modelled: cancels
    reason: It is computed as exp(x) - 1, which loses every digit near zero, so 1e-8 gives 0.
    code: [op_expm1]
    witness: EXPM1(type=f32,ne=[4,1,1,1],data=small)

  - id: softplus-cancels
    versions: "<1.0.0"
    precision: [cpu, cpu-f16-sums]
    verdicts: [wrong]
    modelled: cancels
    reason: It is computed as log(1 + exp(x)), which gives 0 below about -17.
    witness: SOFTPLUS(type=f32,ne=[8,1,1,1],data=large)

  - id: add-has-no-quantiser
    versions: "*"
    when: ["type = iq1_m|iq1_s|iq2_s|iq2_xs|iq2_xxs|iq3_s|iq3_xxs"]
    verdicts: [crash, out_of_bounds]
    reason: For a type that the CPU cannot quantise to, the kernel copies a block's size for each element, far past the output.
    code: [ggml_compute_forward_add_q_f32]
    witness: ADD(type=iq2_xxs,type_b=f32)

  - id: mingw-reduces-angles-with-x87
    versions: "*"
    compiler: w64-mingw32-g++-posix (GCC) 12
    every_op: true
    verdicts: [wrong]
    modelled: pi_of_64_bits
    reason: MinGW's own sinf and cosf use the x87 unit, whose pi is too short for an angle above about 10^13.
    witness: COS(data=wide,seed=1)
