//! The cases that an audit runs on each plug-in. They look for faults of compiling and packing, and leave
//! the search for ggml's own to `conform`.

use std::sync::LazyLock;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::Type;
use ggml_harness_oracle::models::{Models, Pace};
use itertools::Itertools;

use crate::miscompiled;

/// `pilot` is exact even where sums are f16, whose bound leaves `uniform` inconclusive.
const SHAPES: [&str; 4] = ["n=1,data=pilot", "n=9,data=pilot", "n=9,data=uniform", "n=9,buffer=CPU_REPACK"];
/// Sizes the models' cases for an emulator, so that every machine runs the same ones.
const PACE: Pace = Pace { slowness: 100, ..Pace::FULL };

/// A software device takes minutes to compile the unrolled one-token kernel of most other types.
const QUICK_TO_COMPILE: [&str; 4] = ["f32", "f16", "q4_0", "q8_0"];

pub fn cases(is_software: bool) -> Vec<Case> {
    let witnesses = miscompiled::DEFECTS.iter().map(|defect| defect.defect.witness.clone());
    let witnesses = witnesses.filter(|_| !is_software);
    products(is_software).chain(OF_MODELS.iter().cloned()).chain(witnesses).collect()
}

/// Every type of weights. A row has an odd number of blocks, so that a kernel's tail runs too.
fn products(is_software: bool) -> impl Iterator<Item = Case> {
    let is_of_weights =
        |ty: &&Type| (ty.is_quantized() || ty.is_float()) && !["f64", "q8_1", "q8_K"].contains(&ty.name());
    let is_affordable = move |(ty, rest): &(&Type, &str)| {
        !is_software || !rest.starts_with("n=1,") || QUICK_TO_COMPILE.contains(&ty.name())
    };
    Type::ALL.iter().filter(is_of_weights).cartesian_product(SHAPES).filter(is_affordable).map(
        |(ty, rest)| {
            let blocks = (512 / ty.block_len()) | 1;
            let name =
                format!("MUL_MAT(type_a={},k={},m=32,threads=2,{rest})", ty.name(), blocks * ty.block_len());
            name.parse().expect("a test runs these")
        },
    )
}

/// For each op that a model runs, the case of middling cost.
static OF_MODELS: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let cases = Models::built_in().cases(PACE, false).into_iter().map(|found| found.case);
    let by_op = cases.sorted_by_cached_key(|case| (case.op.name, case.cost())).chunk_by(|case| case.op.name);
    let middle = |cases: Vec<Case>| cases[(cases.len() - 1) / 2].clone();
    by_op.into_iter().map(|(_, cases)| middle(cases.collect())).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_software_device_gets_every_type_too_and_few_kernels_of_one_token() {
        let types = |is_software, tokens: &str| {
            let of_tokens = products(is_software).filter(|case| case.to_string().contains(tokens));
            of_tokens.map(|case| case.ty("type_a").name()).unique().collect_vec()
        };
        assert!(types(false, ",n=1,").contains(&"q5_0") && types(false, ",n=1,").contains(&"iq2_xxs"));
        assert_eq!(types(true, ",n=9,"), types(false, ",n=1,"));
        assert_eq!(types(true, ",n=1,"), QUICK_TO_COMPILE);
    }
}
