//! Norms, softmax and the losses, with their gradients.

use super::{Family, Line};
use crate::pasted::view::{TRANSPOSED, View};

pub(super) const TESTS: Family = &[
    ("NORM RMS_NORM", |line| format!("{},eps=$eps,inplace=$inplace?0", rows(line))),
    ("L2_NORM", |line| format!("{},eps=$eps?0.000000000001", rows(line))),
    ("L2_NORM_BATCH", |line| {
        line.expect("n_norms", "1");
        let a =
            View::dense(line.shape("ne")).spaced_if(line.flag("strided"), [1, line.size("n_norms"), 1, 1]);
        format!("L2_NORM(type=$type,{},eps=$eps)", a.as_a())
    }),
    ("GROUP_NORM", |_| "type=$type,ne=$ne,groups=$num_groups,eps=$eps?0.000001".into()),
    ("RMS_NORM_BACK", |_| "type=$type,type_x=$type,ne=$ne,eps=$eps".into()),
    ("SOFT_MAX", soft_max),
    ("SOFT_MAX_BACK", |line| {
        format!("type=$type,type_y=$type,ne=$ne,scale=$scale,max_bias={}", line.real("max_bias"))
    }),
    ("CROSS_ENTROPY_LOSS", |_| "type=$type,type_labels=$type,ne=$ne,data=large".into()),
    ("CROSS_ENTROPY_LOSS_BACK", |_| "type=$type,type_labels=$type,ne=$ne".into()),
];

fn rows(line: &Line) -> String {
    let whole = View::dense(line.shape("ne"));
    let a = if line.flag("v") {
        line.expect("noncontig_rows", "0");
        whole.corner(whole.shape.map(|extent| line.filled("ne", extent / 2)))
    } else if line.flag("noncontig_rows") {
        whole.stored(TRANSPOSED)
    } else {
        whole
    };
    format!("type=$type,{}", a.as_a())
}

fn soft_max(line: &Line) -> String {
    let ([n0, n1, n2, n3], mask_type) = (line.shape("ne"), line.text("m_prec?f32"));
    // Before `nr23`, the mask was one matrix.
    let shapes = if line.has("nr23") {
        "ne=$ne,nr=$nr23".into()
    } else {
        format!("ne=[{n0},{n1},1,1],nr=[{n2},{n3}]")
    };
    format!(
        "type=$type,{shapes},mask={},scale=$scale?1,max_bias=$max_bias?0,sinks=$sinks?0,inplace=$inplace?0",
        if line.flag("mask") { mask_type } else { "none" }
    )
}
