format: 1
backend: vulkan
defects:
  - id: vulkan-dup-quantised-offset
    versions: "*"
    when: ["type = quantised", "layout_a = offset"]
    verdicts: [wrong]
    reason: &blocks_off_alignment What an offset leaves over the device's alignment is counted in whole blocks or ignored, so a quantised view is addressed from the wrong byte.
    witness: DUP(type=q4_0,ne=[32,1,1,1],layout_a=off1)

  - id: vulkan-cont-quantised-offset
    versions: "*"
    when: ["type = quantised", "layout_a = offset"]
    verdicts: [wrong]
    reason: *blocks_off_alignment
    witness: CONT(type=q4_0,ne=[32,1,1,1],reshape=none,layout_a=off1)

  - id: vulkan-cpy-quantised-offset
    versions: "*"
    when: ["type = quantised", "layout_a = offset"]
    verdicts: [wrong]
    reason: *blocks_off_alignment
    witness: CPY(type=q4_0,type_dst=f32,ne=[64,3,2,4],reshape=none,data=uniform,layout_a=off1,seed=1)

  - id: vulkan-cpy-to-quantised-offset
    versions: "*"
    when: ["type_dst = quantised", "layout_dst = offset"]
    verdicts: [wrong, out_of_bounds]
    reason: *blocks_off_alignment
    witness: CPY(type=f32,type_dst=q4_0,ne=[64,3,2,4],reshape=none,data=uniform,layout_dst=off1,seed=1)

  - id: vulkan-cpy-quantises-along-memory
    versions: "*"
    when: ["type = f32", "type_dst = quantised", "layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: The shader reads the values of a block from consecutive addresses, whatever the stride.
    witness: CPY(type=f32,type_dst=q8_0,ne=[32,1,1,2],reshape=none,data=uniform,layout_a=perm1230)

  - id: vulkan-cpy-dequantises-along-memory
    versions: "*"
    when: ["type = quantised", "type_dst = f32", "layout_dst = transposed|strided"]
    verdicts: [wrong, out_of_bounds]
    reason: The shader writes the values of a block to consecutive addresses, whatever the stride.
    witness: CPY(type=q8_0,type_dst=f32,ne=[64,3,2,4],reshape=none,data=uniform,layout_dst=perm3210,seed=1)

  - id: vulkan-get-rows-element-stride
    versions: "*"
    when: ["layout_a = transposed|strided"]
    verdicts: [wrong]
    reason: The shader has no stride for a row's elements, and supports_op does not ask that they are adjacent.
    witness: GET_ROWS(type=f32,ne=[2,1,1,2],rows=1,layout_a=perm1230)

  - id: vulkan-pad-wraps-once
    versions: "*"
    when: ["border = laps"]
    verdicts: [wrong]
    modelled: wraps_once
    reason: A coordinate is wrapped by adding the size once, so padding wider than the tensor takes the wrong element.
    witness: PAD(type=f32,border=laps,ne=[3,1,1,1],left=[4,0,0,0],right=[0,0,0,0])

  - id: vulkan-roll-shift-in-16-bits
    versions: "*"
    when: ["shift[0] < -32768 or shift[0] > 32767 or shift[1] < -32768 or shift[1] > 32767 or shift[2] < -32768 or shift[2] > 32767 or shift[3] < -32768 or shift[3] > 32767"]
    verdicts: [wrong]
    reason: Each shift is packed into 16 bits.
    witness: ROLL(type=f32,ne=[1,1,32770,1],shift=[0,0,-32769,0])

  - id: vulkan-set-swapped-strides
    versions: "*"
    when: ["parent = swapped"]
    verdicts: [wrong]
    reason: &descending_strides The shader finds the box by dividing by nb3, nb2 and nb1 in turn, which holds only if they descend.
    witness: SET(type=f32,ne=[1,2,1,1],before=[0,0,0,0],step=[1,1,1,1],after=[0,0,0,0],parent=swapped)

  - id: vulkan-acc-swapped-strides
    versions: "*"
    when: ["parent = swapped"]
    verdicts: [wrong]
    reason: *descending_strides
    witness: ACC(type=f32,ne=[1,2,1,1],before=[0,0,0,0],step=[1,1,1,1],after=[0,0,0,0],parent=swapped)

  - id: vulkan-set-parent-strides
    versions: "*"
    when: ["layout_a = rowgap|gaps|permuted|transposed|strided"]
    verdicts: [wrong, out_of_bounds]
    reason: The first operand is addressed as contiguous, and nothing checks that it is.
    witness: SET(type=f32,ne=[1,1,1,1],before=[0,0,0,0],step=[1,1,1,1],after=[0,0,0,1],parent=box,layout_a=gap100)

  - id: vulkan-concat-offset-in-8-bits
    versions: "*"
    when: ["type = quantised", "layout_b = offset"]
    verdicts: [wrong]
    reason: init_pushconst_tensor_offsets packs the second operand's offset into 8 bits. A view of large blocks needs more, and spills into the first operand's offset.
    witness: CONCAT(type=iq3_xxs,dim=0,ne=[512,2,1,2],more=3,layout_b=gap521+off6,seed=3324706916)
