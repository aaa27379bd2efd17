//! Tests of the fusions that start with a matrix product.

use super::chains::form;
use super::products::routing;
use super::{Family, Line};

pub(super) const TESTS: Family = &[
    (
        "MUL_MAT_VEC_FUSION MUL_MAT_FUSION",
        |line| if line.flag("use_id") { of_experts(line) } else { dense(line) },
    ),
    ("MUL_MAT_ID_FUSION", |line| {
        line.expect("o", "1");
        let keys = format!("type_a=$type_a,type_b=$type_b,k=$k,m=$m,n=$n,{}", routing(line));
        match line.flag("mul") {
            true => chain_or_product(line, "MUL_MAT_ID+MUL", &keys, "form_w=scalars"),
            false => format!("MUL_MAT_ID({keys})"),
        }
    }),
    ("MUL_MAT_ADD", |line| {
        let sum = match line.text("mode") {
            "mm+res" => "",
            "res+mm" => "swap_bias=1",
            "mm+row" => "form_bias=row",
            _ => {
                line.leave_out("mode");
                "swap_bias=1"
            }
        };
        chain_or_product(line, "MUL_MAT+ADD", "type_a=$type_a,k=$k,m=$m,n=$n", sum)
    }),
];

/// These tests count the tokens with `m` and the rows of weights with `n`.
const EXTENTS: &str = "type_a=$type,k=$k,m=$n,n=$m";

/// The chains take a few types of weights and a few tokens. With others, the product runs alone.
fn chain_or_product(line: &Line, chain: &str, of_product: &str, of_chain: &str) -> String {
    let whole = format!("{chain}({of_product},data=uniform,{of_chain})");
    if line.case(&whole).is_ok() {
        return whole;
    }
    line.leave_out_part("every op after the first product");
    format!("{}({of_product})", chain.split('+').next().unwrap_or(chain))
}

fn unit(line: &Line) -> String {
    let units = ["reglu", "geglu", "swiglu"];
    let unit = units.get(line.number("glu_op") as usize).unwrap_or_else(|| {
        line.leave_out("glu_op");
        &"swiglu"
    });
    format!("unit={unit}")
}

fn dense(line: &Line) -> String {
    line.ignore(&["glu_op", "n_mats", "n_used", "b", "skip"]);
    line.expect("with_lane_scale", "0");
    let ([b2, b3], rows) = (line.sizes("batch_dims?1,1"), line.size("n"));
    let form = || form(line, "m", [rows, line.size("m"), b2, b3], [rows, 1, b2, b3]);
    let (chain, keys) = match (line.flag("with_gate"), line.flag("with_bias")) {
        (false, false) => ("MUL_MAT+ADD", format!("form_bias={}", form())),
        (false, true) => ("MUL_MAT+ADD+ADD", format!("form_bias={0},form_residual={0}", form())),
        (true, false) => ("MUL_MAT+MUL_MAT+GLU", unit(line)),
        (true, true) => ("MUL_MAT+ADD+MUL_MAT+ADD+GLU", format!("form_bias={},{}", form(), unit(line))),
    };
    if line.flag("with_gate") {
        line.leave_out_part("the last ADD");
    }
    chain_or_product(line, chain, &format!("{EXTENTS},bs=[{b2},{b3}]"), &keys)
}

fn of_experts(line: &Line) -> String {
    line.ignore(&["glu_op", "batch_dims"]);
    line.expect("with_lane_scale", "0");
    let (chain, keys) = match (line.flag("with_gate"), line.flag("with_bias")) {
        (false, false) => ("MUL_MAT_ID+MUL", "form_w=scalars".into()),
        (false, true) => ("MUL_MAT_ID+ADD_ID+MUL", "form_w=scalars".into()),
        (true, false) => ("MUL_MAT_ID+MUL_MAT_ID+GLU", unit(line)),
        (true, true) => ("MUL_MAT_ID+ADD_ID+MUL_MAT_ID+ADD_ID+GLU", unit(line)),
    };
    if line.flag("with_gate") {
        line.leave_out_part("the last MUL");
    }
    chain_or_product(line, chain, &format!("{EXTENTS},{}", routing(line)), &keys)
}
