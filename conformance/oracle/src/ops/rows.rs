//! Reading and writing rows by index.

use super::types::{converted, decoded, every_type, exactly, floats_and_quantised};
use crate::args;
use crate::formats::Type;
use crate::numbers::{Tensor, tabulate};
use crate::op::{ALL_FAMILIES, Axis, Definition, Expected, ID_BYTES, Inputs, Key, Load};

pub fn ops() -> Vec<Definition> {
    vec![get_rows(), set_rows()]
}

/// Takes `rows` rows from each matrix of `a`. An index may repeat.
fn get_rows() -> Definition {
    Definition::new(
        "GET_ROWS",
        [Key::cell("type", &every_type()), Key::shape("ne").blocks_of(&["type"]), Key::size("rows")],
    )
    .cost(|c| c.volume() / c.size("rows").min(c.shape("ne")[1]))
    .axes([
        Axis::new("ne", 1, None).at(1, &["a"]).chosen_by("ids"),
        Axis::new("rows", 0, 1).at(0, &["ids"]).not_in(&["a"]),
    ])
    .load(|c| {
        let (ty, [width, rows, n2, n3]) = (c.ty("type"), c.shape("ne"));
        let [input_bytes, output_bytes] =
            [ty.row_bytes(width) * rows + ID_BYTES * c.size("rows"), 4 * width * c.size("rows")];
        Load::of([input_bytes, n2, n3], [output_bytes, n2, n3], [0])
    })
    .inputs(&["a", "ids"], |c, draw| {
        let [_, n1, n2, n3] = c.shape("ne");
        let ids = draw.each(Type::I32, [c.size("rows"), n2, n3, 1], |draw, [row, ..]| {
            // The last row is the one that a narrow index cannot reach.
            (if row == 0 && n1 > 1000 { n1 - 1 } else { draw.below(n1) }) as f64
        });
        Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), "uniform")).with("ids", ids)
    })
    .fit(|c, forms| {
        let ((ty, a), (_, ids)) = (forms.of("a"), forms.of("ids"));
        c.set("type", ty);
        c.set("ne", a);
        c.set("rows", ids[0]);
    })
    .call(|_, g| g.op("ggml_get_rows", args![g.input("a"), g.input("ids")]))
    .reference(|_, x, _| {
        let (a, ids, values) = (&x["a"], &x["ids"], decoded(&x["a"]));
        let [n0, n1, n2, n3] = a.shape;
        let ty = if a.ty == Type::I32 { Type::I32 } else { Type::F32 };
        Expected::each(ty, [n0, ids.shape[0], n2, n3], |[i0, row, i2, i3]| {
            values[i0 + n0 * (ids.at([row, i2, i3, 0]) as usize + n1 * (i2 + n2 * i3))]
        })
    })
    .share(6)
}

/// Writes the rows of `src` into `dst`, which has `spare` more. The indices are shared by `nr` matrices.
fn set_rows() -> Definition {
    let keys = [
        Key::cell("type", &floats_and_quantised()),
        Key::cell("type_src", &[Type::F32, Type::F16]),
        Key::cell("type_ids", &[Type::I64, Type::I32]),
        Key::shape("ne").blocks_of(&["type"]),
        Key::repeats("nr", 2),
        Key::int("spare", 0..=5),
        Key::one_of("data", &ALL_FAMILIES),
    ];
    Definition::new("SET_ROWS", keys)
        .cost(|c| c.volume() / c.shape("ne")[1] * (c.shape("ne")[1] + c.size("spare")))
        .axes([0, 1].map(|d| Axis::new("nr", d, 2 + d).not_in(&["ids"])))
        .load(|c| {
            let ([width, rows, n2, n3], [r2, r3]) = (c.shape("ne"), c.sizes("nr"));
            let dst = c.ty("type").row_bytes(width) * (rows + c.size("spare"));
            Load::of([c.ty("type_src").row_bytes(width), rows, n2, n3, r2, r3], [dst, n2, n3, r2, r3], [0])
        })
        .inputs(&["dst", "src", "ids"], |c, draw| {
            let ([n0, n1, n2, n3], [r2, r3]) = (c.shape("ne"), c.sizes("nr"));
            let dst_rows = n1 + c.size("spare");
            let ids: Vec<f64> =
                (0..n2 * n3).flat_map(|_| draw.distinct(n1, dst_rows)).map(|row| row as f64).collect();
            Inputs::new("dst", draw.tensor(c.ty("type"), [n0, dst_rows, n2 * r2, n3 * r3], "uniform"))
                .with("src", draw.tensor(c.ty("type_src"), [n0, n1, n2 * r2, n3 * r3], c.word("data")))
                .with("ids", Tensor::from_values(c.ty("type_ids"), [n1, n2, n3, 1], &ids))
        })
        .fit(|c, forms| {
            let [(ty, dst), (type_src, src), (type_ids, ids)] =
                ["dst", "src", "ids"].map(|name| forms.of(name));
            c.set("type", ty);
            c.set("type_src", type_src);
            c.set("type_ids", type_ids);
            c.set("ne", [src[0], src[1], ids[1], ids[2]]);
            c.set("nr", [src[2] / ids[1], src[3] / ids[2]]);
            c.set("spare", dst[1] - src[1]);
        })
        .writes("dst")
        .call(|_, g| g.op("ggml_set_rows", args![g.input("dst"), g.input("src"), g.input("ids")]))
        .reference(|_, x, _| {
            let (dst, src) = (&x["dst"], &x["src"]);
            let [n0, n1, n2, n3] = src.shape;
            let targets = tabulate([n1, n2, n3, 1], |[row, i2, i3, _]| {
                x["ids"].tiled([row, i2, i3, 0]) as usize + dst.shape[1] * (i2 + n2 * i3)
            });
            let mut values = exactly(&dst.values);
            for (row, target) in converted(dst.ty, exactly(&src.values)).chunks(n0).zip(targets) {
                values[target * n0..][..n0].copy_from_slice(row);
            }
            Expected::within(dst.ty, dst.shape, values)
        })
        .share(6)
}
