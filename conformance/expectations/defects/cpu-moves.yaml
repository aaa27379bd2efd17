format: 1
backend: cpu
defects:
  - id: pad-circular-laps
    versions: "*"
    when: ["border = laps"]
    verdicts: [wrong]
    modelled: wraps_once
    reason: A circular border that is wider on the left than the tensor gives a negative index, so the kernel reads before its input.
    witness: PAD(border=laps,ne=[2,1,1,1],left=[3,0,0,0])

  - id: diag-mask-inf-volume-stride
    versions: "<1"
    when: &masks_a_view ["inplace = 1", "layout_a = gaps|permuted", "ne[3] > 1"]
    verdicts: [wrong, out_of_bounds, crash]
    reason: &masks_by_plane In place, the kernel steps through the fourth dimension with the stride of the third, and writes outside the view.
    witness: DIAG_MASK_INF(ne=[2,1,1,2],inplace=1,layout_a=gap001)

  - id: diag-mask-zero-volume-stride
    versions: "<1"
    when: *masks_a_view
    verdicts: [wrong, out_of_bounds, crash]
    reason: *masks_by_plane
    witness: DIAG_MASK_ZERO(ne=[2,1,1,2],inplace=1,layout_a=gap001)

  - id: win-part-strides
    versions: "*"
    when: &is_not_contiguous ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong]
    reason: &ignores_strides The kernel reads its input as if it were contiguous, and nothing checks that it is.
    witness: WIN_PART(ne=[1,1,2],layout_a=gap100)

  - id: win-unpart-strides
    versions: "*"
    when: *is_not_contiguous
    verdicts: [wrong]
    reason: *ignores_strides
    witness: WIN_UNPART(ne=[1,1,2],layout_a=gap100)

  - id: get-rel-pos-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|transposed|strided"]
    verdicts: [wrong]
    reason: *ignores_strides
    witness: GET_REL_POS(type=f16,side=2,layout_a=gap100)

  - id: get-rel-pos-bf16
    versions: "*"
    when: ["type = bf16"]
    verdicts: [wrong]
    reason: The output is always f16, and the kernel copies the bits of a bf16 input into it without converting them.
    witness: GET_REL_POS(type=bf16)
