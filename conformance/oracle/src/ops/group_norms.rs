//! Normalisation by a group of channels, and by a row's length.

use super::norms::{eps, of_rows, standardised};
use super::types::{FLOATS, exactly};
use crate::args;
use crate::numbers::{Approx, Precision};
use crate::op::{Definition, Expected, Inputs, Key, norm_families};

pub fn ops() -> Vec<Definition> {
    vec![group_norm(), of_rows("L2_NORM", unit_length)]
}

/// `eps` is a floor under the length, where the other norms add it to a mean square.
fn unit_length(p: &Precision, row: &[Approx], eps: f32) -> Vec<Approx> {
    let length = p.sqrt(Approx::sum(row.iter().map(|&x| x * x)));
    let scale = p.divide(1.0, length.clamp(eps.into(), f64::INFINITY));
    row.iter().map(|&x| x * scale).collect()
}

/// Dimension 2 holds the channels. Groups are filled in turn, so the last may be short or empty.
fn group_norm() -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::shape("ne").typically([5, 3, 7, 2]),
        Key::count("groups", &[1, 2, 2, 2, 3, 3, 4, 5, 8, 32]).typically(3_i64),
        eps(),
        Key::one_of("data", &norm_families()),
    ];
    Definition::new("GROUP_NORM", keys)
        .require("`groups` is at least 1", |c| c.int("groups") > 0)
        .has_inplace_form()
        .inputs(&["a"], |c, draw| Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))))
        .call(|c, g| g.op("ggml_group_norm", args![g.input("a"), c.int("groups"), c.real("eps")]))
        .reference(|c, x, p| {
            let (a, eps) = (&x["a"], c.real("eps"));
            let [width, height, channels, _] = a.shape;
            let group_length = width * height * channels.div_ceil(c.size("groups"));
            let groups =
                a.values.chunks(width * height * channels).flat_map(|image| image.chunks(group_length));
            Expected::within(
                a.ty,
                a.shape,
                groups.flat_map(|group| standardised(p, &exactly(group), eps)).collect(),
            )
        })
}

#[cfg(test)]
mod tests {
    use super::super::worked::{assert_close, evaluate};

    #[test]
    fn the_last_group_of_each_image_is_short() {
        let a = [0.0, 0.0, 4.0, 4.0, 1.0, 7.0, 9.0, 3.0, 3.0, 9.0, 5.0, 4.0];
        let got = evaluate("GROUP_NORM(ne=[2,1,3,2],groups=2,eps=0)", &[("a", &a)]);
        assert_close(&got, &[-1.0, -1.0, 1.0, 1.0, -1.0, 1.0, 1.0, -1.0, -1.0, 1.0, 1.0, -1.0], 1e-12);
    }

    #[test]
    fn eps_is_a_floor_under_the_length() {
        let got = evaluate("L2_NORM(ne=[2,2,1,1],eps=10)", &[("a", &[3.0, 4.0, 30.0, -40.0])]);
        assert_close(&got, &[0.3, 0.4, 0.6, -0.8], 1e-12);
    }
}
