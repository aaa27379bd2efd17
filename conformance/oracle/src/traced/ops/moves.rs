//! The ops that move, select, pool or resize elements.

use std::array::from_fn;

use super::{Decoder, ratios, single};

pub(super) fn decode(d: &mut Decoder) -> Option<()> {
    let output = d.shape;
    match d.case.op.name {
        "DUP" | "CONT" => {
            d.shape = single(d)?.of("a");
            d
        }
        "CPY" => d.bind(&["a", "dst"])?.fit(),
        "GET_ROWS" => d.bind(&["a", "ids"])?.fit(),
        // Until September 2025, only the output named the destination.
        "SET_ROWS" => {
            if d.bind(&["src", "ids", "dst?"])?.get("dst").is_none() {
                d.operands.push(("dst", (&d.node.output).into()));
            }
            (d.of("dst")[1] >= d.of("src")[1]).then_some(d)?.fit()
        }
        "GET_ROWS_BACK" => {
            let rows = d.bind(&["a", "ids"])?.of("ids")[0];
            d.keep_rows("a", rows);
            d.types(&[("type", "a")]).set("ne", [output[0], output[1]]).set("rows", rows)
        }
        "REPEAT" => {
            let a = single(d)?.of("a");
            d.set("nr", ratios(output, a))
        }
        "REPEAT_BACK" => {
            let a = single(d)?.of("a");
            d.set("ne", output).set("nr", ratios(a, output))
        }
        "CONCAT" => {
            let [dim] = d.sizes([0])?;
            let more = *d.bind(&["a", "b"])?.get("b")?.tensor.blocks().get(dim)?;
            d.fit().set("dim", dim).set("more", more)
        }
        "ROLL" => {
            let shift = crate::case::Value::Ints((0..4).map(|position| d.int(position)).collect());
            single(d)?.set("shift", shift)
        }
        "PAD" => {
            let (a, left) = (single(d)?.of("a"), d.sizes([0, 2, 4, 6])?);
            // The oldest form pads only on the right, and has no parameters.
            let (_, right) = (d.sizes([1, 3, 5, 7]), from_fn::<_, 4, _>(|it| output[it] - a[it] - left[it]));
            let border = match d.int(8) {
                0 => "zeros",
                _ if (0..4).any(|it| left[it] > a[it]) => "laps",
                _ => "circular",
            };
            d.set("border", border).set("left", left).set("right", right)
        }
        "PAD_REFLECT_1D" => {
            let pad = d.sizes([0, 1])?;
            single(d)?.set("pad", pad)
        }
        "SET" | "ACC" => return region(d),
        "DIAG" => squares(d)?,
        "TRI" => {
            let keep = d.word(0, &["upper_diag", "upper", "lower_diag", "lower"])?;
            squares(d)?.set("keep", keep)
        }
        "DIAG_MASK_INF" | "DIAG_MASK_ZERO" => single(d)?.ints(0, &["n_past"]),
        "WIN_PART" => {
            let ([n0, n1, n2, _], _) = (d.bind(&["a"])?.of("a"), d.sizes([0, 1]));
            d.types(&[("type", "a")]).set("ne", [n0, n1, n2]).ints(2, &["window"])
        }
        "WIN_UNPART" => {
            let image = [output[0], output[1], output[2]];
            d.bind(&["a"])?.types(&[("type", "a")]).set("ne", image).ints(0, &["window"])
        }
        "GET_REL_POS" => {
            d.bind(&["a"])?.types(&[("type", "a")]).set("channels", output[0]).set("side", output[1])
        }
        "ADD_REL_POS" => {
            let (biases, _in_place) = (d.bind(&["a", "by_column", "by_row"])?.of("by_column"), d.int(0));
            d.fit().set("ne", biases)
        }
        "UPSCALE" => {
            let (mode, flags) = (d.int(0) as usize & 0xff, d.int(0) >> 8);
            let mode = *["nearest", "bilinear", "bicubic"].get(mode).filter(|_| flags < 4)?;
            single(d)?.set("mode", mode).set("to", output);
            d.set("align_corners", flags & 1).set("antialias", flags >> 1)
        }
        "POOL_1D" => {
            let pool = d.word(0, &["max", "avg"])?;
            single(d)?.set("pool", pool).ints(1, &["kernel", "stride", "pad"])
        }
        "POOL_2D" => return pool_2d(single(d)?, output),
        "POOL_2D_BACK" => {
            let pooled = d.bind(&["grad", "a"])?.fit().of("grad");
            return pool_2d(d, pooled);
        }
        _ => return None,
    };
    Some(())
}

fn squares<'d, 'a>(d: &'d mut Decoder<'a>) -> Option<&'d mut Decoder<'a>> {
    let [side, _, n2, n3] = d.shape;
    Some(d.bind(&["a"])?.types(&[("type", "a")]).set("ne", [side, n2, n3]))
}

fn pool_2d(d: &mut Decoder, pooled: [usize; 4]) -> Option<()> {
    let (pool, a) = (d.word(0, &["max", "avg"])?, d.of("a"));
    let (kernel, stride, pad) = (d.sizes([1, 2])?, d.sizes([3, 4])?, d.sizes([5, 6])?);
    // A padding may have ended in a half, which only the output's size still shows.
    let half = [0, 1].map(|it| usize::from((pooled[it] - 1) * stride[it] + kernel[it] > a[it] + 2 * pad[it]));
    d.set("pool", pool).set("kernel", kernel).set("stride", stride).set("pad", pad).set("half", half);
    Some(())
}

/// SET and ACC.
fn region(d: &mut Decoder) -> Option<()> {
    let (a, b, size) = (d.bind(&["a", "b"])?.of("a"), d.of("b"), d.ty("a").block_bytes());
    let (place, _in_place) = (d.sizes([0, 1, 2, 3])?, d.int(4));
    d.types(&[("type", "a")]).set("ne", b).set("ne_a", a).set("place", place.map(|bytes| bytes / size));
    place.iter().all(|bytes| bytes % size == 0).then_some(())
}
