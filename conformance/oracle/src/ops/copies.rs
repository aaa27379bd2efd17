//! Copies: the same elements in the same order, in another layout, shape or type.

use super::types::{FLOATS, copy_of, every_type};
use crate::args;
use crate::case::{Case, Layout, Value};
use crate::formats::Type;
use crate::numbers::Shape;
use crate::op::{ALL_FAMILIES, Axis, Definition, Draw, Expected, Inputs, Key};

pub fn ops() -> Vec<Definition> {
    vec![cpy(), cont(), dup()]
}

fn copy(name: &'static str) -> Definition {
    Definition::new(name, [Key::cell("type", &every_type()), Key::shape("ne").blocks_of(&["type"])])
        .adjust(with_idle_strides)
        .axes(axes())
}

/// ggml calls a tensor contiguous whatever the strides of its dimensions of extent 1 are, and its copies
/// have fast paths for contiguous tensors.
fn with_idle_strides(case: &mut Case) {
    let (seed, mut shape, layout) = (case.size("seed"), case.shape("ne"), case.layout("a"));
    if seed % 6 != 0 {
        return;
    }
    let dimension = if case.types().any(Type::is_quantized) { 1 + seed / 6 % 3 } else { seed / 6 % 4 };
    shape[dimension] = 1;
    // Only a dimension that is not the fastest has a stride of its own.
    let order = if dimension == 0 { [1, 0, 2, 3] } else { Layout::DENSE.order };
    case.set("ne", shape);
    case.set(
        "layout_a",
        Value::Layout(Layout { order, idle: 1 + 2 * (seed / 24 % 4) as u32, gaps: [0; 3], ..layout }),
    );
}

fn axes() -> [Axis; 3] {
    let keeps_shape = |c: &Case| c.option("reshape").is_none() && !has_typed_shape(c);
    Axis::of_rows().map(|axis| axis.only_if(keeps_shape))
}

fn source(case: &Case, draw: &mut Draw) -> Inputs {
    Inputs::new("a", draw.tensor(case.ty("type"), case.shape("ne"), "uniform"))
}

fn reshape() -> Key {
    Key::one_of("reshape", &["none", "none", "rotate", "merge", "flat"])
}

fn has_typed_shape(case: &Case) -> bool {
    case.get("ne_dst").is_some_and(|shape| shape.ints() != [0; 4])
}

/// Another shape for the same elements, which keeps rows in whole blocks.
fn reshaped(case: &Case) -> Shape {
    let [n0, n1, n2, n3] = case.shape("ne");
    match case.word("reshape") {
        _ if has_typed_shape(case) => case.shape("ne_dst"),
        "rotate" => [n0, n2, n3, n1],
        "merge" => [n0 * n1, n3, n2, 1],
        "flat" => [n0 * n1 * n2 * n3, 1, 1, 1],
        _ => [n0, n1, n2, n3],
    }
}

fn cpy() -> Definition {
    let keys = [
        Key::cell("type", &every_type()),
        Key::cell("type_dst", &every_type()),
        Key::shape("ne").blocks_of(&["type", "type_dst"]),
        reshape(),
        // Never drawn: a typed name may give any shape in place of `reshape`.
        Key::ints("ne_dst", 4, 0..=0).quiet(),
        Key::one_of("data", &ALL_FAMILIES),
    ];
    Definition::new("CPY", keys)
        // No backend converts between two types of which neither is a float.
        .cells_where(|c| {
            let (from, to) = (c.ty("type"), c.ty("type_dst"));
            from == to
                || FLOATS.contains(&from)
                || to == Type::F32
                || (to == Type::F16 && matches!(from, Type::Q8_0 | Type::Q4_0))
        })
        .require("`ne_dst` has as many elements as `ne`, in rows of whole blocks", |c| {
            let shape = reshaped(c);
            shape.iter().try_fold(1_usize, |count, extent| count.checked_mul(*extent)) == Some(c.volume())
                && ["type", "type_dst"].iter().all(|key| shape[0].is_multiple_of(c.ty(key).block_len()))
        })
        .adjust(with_idle_strides)
        .axes(axes())
        .inputs(&["a", "dst"], |c, draw| {
            let a = draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"));
            Inputs::new("a", a).with("dst", draw.tensor(c.ty("type_dst"), reshaped(c), "uniform"))
        })
        .fit(|c, forms| {
            let ((ty, a), (type_dst, dst)) = (forms.of("a"), forms.of("dst"));
            c.set("type", ty);
            c.set("type_dst", type_dst);
            c.set("ne", a);
            c.set("ne_dst", if dst == a { [0; 4] } else { dst });
        })
        .writes("dst")
        .call(|_, g| g.op("ggml_cpy", args![g.input("a"), g.input("dst")]))
        .reference(|_, x, _| copy_of(&x["a"], x["dst"].ty, x["dst"].shape))
        .share(10)
}

fn cont() -> Definition {
    copy("CONT")
        .key(reshape())
        .inputs(&["a"], source)
        .call(|c, g| match (c.word("reshape"), reshaped(c)) {
            ("none", _) => g.op("ggml_cont", args![g.input("a")]),
            (_, [n0, n1, n2, n3]) => g.op("ggml_cont_4d", args![g.input("a"), n0, n1, n2, n3]),
        })
        .reference(|c, x, _| copy_of(&x["a"], x["a"].ty, reshaped(c)))
        .share(4)
}

fn dup() -> Definition {
    let unchanged = |_: &Case, x: &Inputs, _: &_| -> Expected { copy_of(&x["a"], x["a"].ty, x["a"].shape) };
    copy("DUP").inputs(&["a"], source).call(|_, g| g.op("ggml_dup", args![g.input("a")])).reference(unchanged)
}
