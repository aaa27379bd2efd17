//! Convolutions, and the gathering of their windows.

use super::{Family, Line};
use crate::pasted::view::View;

pub(super) const TESTS: Family = &[
    ("CONV_2D", conv_2d),
    ("CONV_2D_DW", |line| {
        format!(
            "type_a=$type_kernel?f32,{},stride=[$stride,$stride],pad=[$padding,$padding],\
             dilation=[$dilation,$dilation],order={}",
            planes(line),
            line.choice("cwhn", &["whcn", "cwhn"])
        )
    }),
    ("CONV_3D", |line| {
        let kernel = ["KW", "KH", "KD"].map(|key| line.size(key));
        format!(
            "type_a=$type_kernel,in=[$IW,$IH,$ID],ic=$IC,oc=$OC,kernel={kernel:?},batch=$N,{SOLID_WINDOW},\
             layout_a=off$kernel_offset?0"
        )
    }),
    ("CONV_1D_DW", |line| {
        let ([length, channels, batch, _], [taps, ..]) = (line.shape("ne_input"), line.shape("ne_kernel"));
        if batch > 1 {
            line.leave_out_part("every sequence but the first");
        }
        format!(
            "ggml_conv_1d_dw(type_a=$type_kernel,in={length},ic={channels},kernel={taps},stride=$stride,\
             pad=$padding,dilation=$dilation)"
        )
    }),
    ("CONV_TRANSPOSE_1D", |line| {
        line.expect("p0", "0");
        line.expect("d0", "1");
        let ([length, ic, ..], [taps, oc, ..]) = (line.shape("ne_input"), line.shape("ne_kernel"));
        format!("in={length},ic={ic},oc={oc},kernel={taps},stride=$s0")
    }),
    ("CONV_TRANSPOSE_2D", |line| {
        format!("type_a=$kernel_type?f16,{},oc={},stride=$stride", planes(line), line.shape("ne_kernel")[2])
    }),
    ("IM2COL", im2col),
    ("IM2COL_3D", im2col_3d),
    ("COL2IM_1D", |_| "type=$type,in=$T_in,ic=$OC,kernel=$K,stride=$s0,pad=$p0,layout_a=off$view?0".into()),
    ("SSM_CONV", |line| {
        // The view has every second sequence.
        let dense = View::dense(line.shape("ne_a"));
        let spaced = dense.spaced_if(true, [1, 2, 1, 1]).starting_at([0, dense.shape[1], 0, 0]);
        format!("{},layout_b={}", sequences(line), line.choice("non_cont?0", &[dense, spaced]))
    }),
    ("SSM_CONV_BIAS_SILU", |line| {
        line.expect("non_cont", "0");
        match line.flag("fuse_bias") {
            true => format!("SSM_CONV+ADD+SILU({},form_bias=row)", sequences(line)),
            false => format!("SSM_CONV+SILU({})", sequences(line)),
        }
    }),
];

const SOLID_WINDOW: &str = "stride=[$s0,$s1,$s2],pad=[$p0,$p1,$p2],dilation=[$d0,$d1,$d2]";
const GATHERING_TYPES: &str = "type=$dst_type?f16,type_b=$type_input,type_kernel=$type_kernel";

fn planes(line: &Line) -> String {
    let ([width, height, channels, batch], [k0, k1, ..]) = (line.shape("ne_input"), line.shape("ne_kernel"));
    format!("in=[{width},{height}],ic={channels},batch={batch},kernel=[{k0},{k1}]")
}

fn sequences(line: &Line) -> String {
    let ([length, channels, batch, _], [taps, ..]) = (line.shape("ne_a"), line.shape("ne_b"));
    format!("type_a=$type,type_b=$type,in={length},ic={channels},batch={batch},kernel={taps}")
}

fn conv_2d(line: &Line) -> String {
    let (kernel, input) = (View::dense(line.shape("ne_kernel")), View::dense(line.shape("ne_input")));
    let shifted = kernel.offset_by(line.number("kernel_offset?0"));
    let (a, b) =
        line.choice("cwhn", &[(shifted, input), (kernel.stored([3, 2, 0, 1]), input.stored([2, 0, 1, 3]))]);
    format!(
        "type_a=$type_kernel?f32,{},oc={},stride=[$stride0,$stride1],pad={:?},\
         dilation=[$dilation0,$dilation1],layout_a={a},layout_b={b}",
        planes(line),
        kernel.shape[3],
        [0, 1].map(|d| padding(line, d, input.shape[d], kernel.shape[d])),
    )
}

/// ggml's division gives one position to a kernel that overhangs the padded input by less than a stride.
/// A case gives it that position with more padding.
fn padding(line: &Line, d: usize, extent: i64, taps: i64) -> i64 {
    let [stride, padding, dilation] =
        ["stride", "padding", "dilation"].map(|key| line.number(&format!("{key}{d}")));
    let overhang = dilation * (taps - 1) + 1 - extent - 2 * padding;
    if !(1..stride).contains(&overhang) {
        return padding;
    }
    line.leave_out(&format!("padding{d}"));
    padding + (overhang + 1) / 2
}

fn im2col(line: &Line) -> String {
    if line.flag("is_2D") {
        return format!(
            "{GATHERING_TYPES},{},stride=[$s0,$s1],pad=[$p0,$p1],dilation=[$d0,$d1]",
            planes(line)
        );
    }
    line.ignore(&["s1", "p1", "d1"]);
    let ([length, channels, batch, _], [taps, ..]) = (line.shape("ne_input"), line.shape("ne_kernel"));
    format!(
        "{GATHERING_TYPES},is_2d=$is_2D,in=[{length},1],ic={channels},batch={batch},kernel=[{taps},1],\
         stride=[$s0,1],pad=[$p0,0],dilation=[$d0,1]"
    )
}

/// A view is shorter by 2 in each dimension. Volumes that do not fill a batch are never read.
fn im2col_3d(line: &Line) -> String {
    let (whole, cut) = (View::dense(line.shape("ne_input")), 2 * i64::from(line.flag("v")));
    let b = whole.corner(whole.shape.map(|extent| line.filled("ne_input", extent - cut)));
    let ([n0, n1, n2, volumes], [k0, k1, k2, _]) = (b.shape, line.shape("ne_kernel"));
    format!(
        "{GATHERING_TYPES},in=[{n0},{n1},{n2}],ic=$IC,batch={},kernel=[{k0},{k1},{k2}],{SOLID_WINDOW},layout_b={b}",
        line.filled("IC", volumes / line.size("IC")),
    )
}
