//! Ops that treat each element alone, or each pair of elements.

use super::{Family, Line, bit, chains};
use crate::pasted::view::{View, times};

pub(super) const TESTS: Family = &[
    (
        "ABS SGN NEG STEP TANH ELU RELU SIGMOID GELU GELU_QUICK GELU_ERF SILU HARDSWISH HARDSIGMOID EXP EXPM1 \
         SOFTPLUS FLOOR CEIL ROUND TRUNC SQR SQRT LOG SIN COS",
        unary,
    ),
    ("SCALE", |line| format!("{},scale=$scale?2,bias=$bias?0,inplace=$inplace?0", source(line))),
    ("CLAMP", |line| format!("{},min=$min,max=$max", source(line))),
    ("LEAKY_RELU", |line| format!("{},slope=$negative_slope,inplace=1", source(line))),
    ("XIELU", |line| format!("{},alpha_n=4,alpha_p=20,beta=0.5,eps=1e-7", source(line))),
    ("FILL", fill),
    ("SILU_BACK SIGMOID_BACK", |line| {
        line.ignore(&["eps"]);
        "type=$type,type_x=$type,ne=$ne".into()
    }),
    ("REGLU GEGLU SWIGLU GEGLU_ERF GEGLU_QUICK", gated),
    ("SWIGLU_OAI", |line| format!("{},alpha=$alpha,limit=$limit", two_halves(line))),
    ("SWIGLU_CLAMP", |line| format!("{},limit=$limit", two_halves(line))),
    ("ADD SUB MUL DIV", binary),
    ("ADD1", |line| format!("type=$type,type_b=$type,ne=$ne,batched={}", bit(line.shape("ne")[3] > 1))),
    ("ADD_ID", add_id),
    ("ARANGE", arange),
    ("TIMESTEP_EMBEDDING", |line| {
        format!("type=$type,steps={},dim=$dim,max_period=$max_period", line.shape("ne_a")[0])
    }),
    ("OPT_STEP_SGD", |_| "type=$type,type_grad=$type,ne=$ne,rate=0.3,decay=0.4".into()),
    ("OPT_STEP_ADAMW", |_| {
        "type=$type,type_grad=$type,ne=$ne,rate=$alpha?0.3,beta1=$beta1?0.9,beta2=$beta2?0.8,eps=$eps?0.2,\
         decay=$wd?0.4"
            .into()
    }),
];

fn source(line: &Line) -> String {
    format!(
        "type=$type,{}",
        View::dense(line.shape("ne_a|ne")).spaced_if(line.flag("v"), [3, 2, 5, 4]).as_a()
    )
}

/// The tests that name their shape `ne_a` look for overflow, with values of up to 150.
fn unary(line: &Line) -> String {
    let is_large = line.has("ne_a") && !(line.op.starts_with("EXP") && line.text("type") == "f16");
    format!("{},data={}", source(line), if is_large { "large" } else { "uniform" })
}

fn fill(line: &Line) -> String {
    let offset = line.number("offset?0");
    let a = View::dense(line.shape("ne")).offset_by(offset);
    format!("type=$type,{},value=$c,inplace={}", a.as_a(), bit(offset != 0))
}

fn gated_source(line: &Line) -> View {
    View::dense(line.shape("ne_a")).spaced_if(line.flag("v"), [3, 1, 1, 1])
}

fn two_halves(line: &Line) -> String {
    let half = gated_source(line);
    format!("type=$type,{},layout_b={half},data=large", half.as_a())
}

fn gated(line: &Line) -> String {
    if line.flag("split") {
        return format!("{},b=1", two_halves(line));
    }
    let both = gated_source(line);
    let [width, n1, n2, n3] = both.shape;
    if width % 2 == 1 {
        line.leave_out_part("the odd last column, which is a gap");
    }
    let (half, a) = ([width / 2, n1, n2, n3], both.corner([width / 2 * 2, n1, n2, n3]));
    format!("type=$type,ne={half:?},swapped=$swapped,layout_a={a},data=large")
}

fn binary(line: &Line) -> String {
    let (shape, repeats) = (line.shape("ne"), line.shape("nr"));
    let types = "type=$type,type_b=$type_b|type";
    if line.flag("src_overlap") {
        // Two thirds of one tensor meet its last two thirds.
        line.leave_out("src_overlap");
        let ([n0, n1, n2, _], third) = (shape, shape[3] / 3);
        let a = View::dense(times(shape, repeats)).corner([n0, n1, n2, 2 * third]);
        line.expect("nf", "1");
        line.expect("perm1", "0");
        return format!("{types},{},layout_b={}", a.as_a(), a.starting_at([0, 0, 0, third]));
    }
    let b = if line.flag("perm1") { View::dense(shape).stored([1, 2, 0, 3]) } else { View::dense(shape) };
    if line.number("nf?1") > 1 && matches!(line.op, "ADD" | "MUL") {
        return chains::repeated(line, times(shape, repeats), b);
    }
    line.expect("nf", "1");
    format!("{types},ne=$ne,nr=$nr,broadcast={},layout_b={b}", bit(repeats != [1; 4]))
}

fn add_id(line: &Line) -> String {
    let [experts, used, tokens] = ["n_experts", "n_experts_used", "n_token"].map(|key| line.size(key));
    format!(
        "type=$type_a,type_b=$type_b,ne=[$n_embd,{used},{tokens},1],experts={experts},skips=$skip?0,layout_ids={}",
        View::dense([used, tokens, 1, 1]).padded(experts - used)
    )
}

fn arange(line: &Line) -> String {
    line.expect("type", "f32");
    let steps = (line.real("stop") - line.real("start")) / line.real("step");
    format!("count={},start=$start,step=$step,short={}", steps.ceil(), steps.ceil() - steps)
}
