//! The cases that an audit runs on each plug-in. They look for faults of building and packing, and leave
//! the search for ggml's own to `conform`.

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::probes;
use ggml_harness_oracle::ops;

/// The kernels that differ most between ISA levels, then one case of each other op of a transformer.
const WEIGHTS: [&str; 6] = ["f32", "f16", "q4_0", "q8_0", "q4_K", "q6_K"];
/// `pilot` is exact even where sums are f16, whose bound leaves `uniform` inconclusive.
const SHAPES: [&str; 4] = ["n=1,data=pilot", "n=9,data=pilot", "n=9,data=uniform", "n=9,buffer=CPU_REPACK"];
const OPS: [&str; 7] = ["ADD", "SILU", "RMS_NORM", "SOFT_MAX", "ROPE", "GET_ROWS", "FLASH_ATTN_EXT"];

pub fn cases() -> Vec<Case> {
    let products = WEIGHTS.iter().flat_map(|weights| {
        SHAPES.map(|rest| format!("MUL_MAT(type_a={weights},k=512,m=32,threads=2,{rest})"))
    });
    let others = OPS.map(|name| probes(ops::named(name).expect("a test runs these")).swap_remove(0));
    products.map(|name| name.parse().expect("a test runs these")).chain(others).collect()
}
