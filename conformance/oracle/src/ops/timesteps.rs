//! TIMESTEP_EMBEDDING: the cosines and then the sines of a time, at geometrically spaced frequencies.

use crate::args;
use crate::formats::Type;
use crate::numbers::Approx;
use crate::op::{Definition, Expected, Inputs, Key};

pub fn op() -> Definition {
    let keys = [
        Key::cell("type", &[Type::F32, Type::F16, Type::I32]),
        Key::size("dim").typically(7_i64),
        Key::size("steps").typically(3_i64),
        Key::count("max_period", &[10_000, 10_000, 2, 137, 1_000_000]),
        Key::real("max_time", &[4.0, 1000.0]),
    ];
    Definition::new("TIMESTEP_EMBEDDING", keys)
        .require("`max_period` is at least 1", |c| c.int("max_period") > 0)
        .inputs(&["times"], |c, draw| {
            let (shape, most) = ([c.size("steps"), 1, 1, 1], f64::from(c.real("max_time")));
            Inputs::new("times", draw.uniform(c.ty("type"), shape, -most / 4.0, most))
        })
        .call(|c, g| {
            g.op("ggml_timestep_embedding", args![g.input("times"), c.int("dim"), c.int("max_period")])
        })
        .reference(|c, x, p| {
            let (dim, times) = (c.size("dim"), &x["times"].values);
            let (half, log_period) = (dim / 2, p.log(Approx::constant(c.int("max_period") as f64)));
            // An odd width ends in a zero.
            let mut values = vec![Approx::exact(0.0); dim * times.len()];
            for index in 0..half {
                let frequency = p.exp(-p.divide(log_period * index as f64, half as f64));
                for (row, &time) in values.chunks_mut(dim).zip(times) {
                    (row[half + index], row[index]) = p.sin_cos(frequency * time);
                }
            }
            Expected::within(Type::F32, [dim, times.len(), 1, 1], values)
        })
}

#[cfg(test)]
mod tests {
    use super::super::worked::{assert_close, evaluate};

    #[test]
    fn cosines_come_first_and_an_odd_width_ends_in_zero() {
        let got = evaluate("TIMESTEP_EMBEDDING(dim=5,max_period=10000)", &[("times", &[2.0])]);
        assert_close(&got, &[2.0_f64.cos(), 0.02_f64.cos(), 2.0_f64.sin(), 0.02_f64.sin(), 0.0], 1e-12);
    }
}
