use ggml_harness_conformance::case::Case;
use ggml_harness_conformance::formats::Codebooks;
use ggml_harness_conformance::generate::{Stream, witnesses};
use ggml_harness_conformance::lowering::Prepared;
use ggml_harness_conformance::ops;
use sha2::{Digest, Sha256};

#[test]
fn every_drawn_case_reads_back_from_its_name() {
    for op in ops::all() {
        let (stream, cells) = (Stream::new(op, 7), witnesses(op));
        for (number, witness) in (0..24).zip(cells.iter().cycle().step_by(7)) {
            let case = stream.draw(number, witness);
            assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
        }
    }
}

/// A stored report replays by name, so a change here breaks every name that users have kept.
#[test]
fn a_name_fixes_every_input_byte() {
    let hash = |name: &str| {
        let prepared = Prepared::new(&name.parse().unwrap(), &Codebooks::default()).unwrap();
        let bytes: Vec<u8> = prepared.inputs.iter().flat_map(|(_, tensor)| tensor.bytes.clone()).collect();
        format!("{:x}", Sha256::digest(bytes))[..12].to_owned()
    };
    let names = [
        "ADD(type=f16,type_b=bf16,ne=[9,2,1,1],data=wide,seed=5)",
        "GET_ROWS(type=q4_K,ne=[512,3,1,1],rows=4,seed=6)",
        "FLASH_ATTN_EXT(type_k=q8_0,keys=9,queries=2,mask=shared,masking=scattered,data=pilot,seed=7)",
    ];
    assert_eq!(names.map(hash), ["06375cb16c67", "c49491285550", "5779aa845656"]);
}
