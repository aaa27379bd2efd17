//! LIGHTNING_INDEXER: a score for each key, `mask + sum over heads of weight * relu(query . key)`.

use super::logits::{draw_mask, mask_pattern};
use super::types::{decoded, floats_and_quantised};
use crate::args;
use crate::formats::Type;
use crate::numbers::Approx;
use crate::op::{Definition, Expected, Inputs, Key};

pub fn op() -> Definition {
    let keys = [
        Key::cell("type", &floats_and_quantised()),
        Key::size("width").blocks_of(&["type"]),
        Key::sizes("heads_keys_tokens_masks", 4).typically([3, 4, 2, 2]),
        Key::repeats("nr", 1),
        mask_pattern(),
    ];
    Definition::new("LIGHTNING_INDEXER", keys)
        // Most of the volume is products, which cost less than elements.
        .cost(|c| {
            let [heads, keys, tokens, masks] = c.shape("heads_keys_tokens_masks");
            c.volume() / 8
                + masks * c.size("nr") * (c.size("width") * (keys + heads * tokens) + keys * tokens) / 2
        })
        .inputs(&["q", "k", "weights", "mask"], |c, draw| {
            let [heads, keys, tokens, masks] = c.shape("heads_keys_tokens_masks");
            let (width, streams) = (c.size("width"), masks * c.size("nr"));
            Inputs::new("q", draw.tensor(Type::F32, [width, heads, tokens, streams], "uniform"))
                .with("k", draw.tensor(c.ty("type"), [width, 1, keys, streams], "uniform"))
                .with("weights", draw.tensor(Type::F32, [heads, tokens, 1, streams], "uniform"))
                .with("mask", draw_mask(draw, Type::F16, [keys, tokens, 1, masks], c.word("masking")))
        })
        .call(|_, g| {
            g.op(
                "ggml_lightning_indexer",
                args![g.input("q"), g.input("k"), g.input("weights"), g.input("mask")],
            )
        })
        .reference(|_, x, _| {
            let (q, k, weights, mask) = (&x["q"], decoded(&x["k"]), &x["weights"], &x["mask"]);
            let ([width, _, tokens, streams], keys) = (q.shape, mask.shape[0]);
            Expected::each(Type::F32, [keys, tokens, 1, streams], |index @ [key, token, _, stream]| {
                let key = &k[(key + keys * stream) * width..][..width];
                let scores = weights.row(token, 0, stream).iter().enumerate().map(|(head, &weight)| {
                    let dot = Approx::sum(key.iter().zip(q.row(head, token, stream)).map(|(&k, &q)| k * q));
                    dot.clamp(0.0, f64::INFINITY) * weight
                });
                Approx::sum(scores) + mask.tiled(index)
            })
        })
        .share(3)
}

#[cfg(test)]
mod tests {
    use super::super::worked::evaluate;

    #[test]
    fn a_head_that_disagrees_adds_nothing_and_a_masked_key_is_minus_infinity() {
        let given: [(_, &[f64]); 4] = [
            ("q", &[1.0, 2.0, -1.0, 0.0]),
            ("k", &[3.0, 1.0, -4.0, 3.0, 1.0, 1.0]),
            ("weights", &[2.0, -10.0]),
            ("mask", &[0.5, 0.0, f64::NEG_INFINITY]),
        ];
        let got = evaluate("LIGHTNING_INDEXER(width=2,heads_keys_tokens_masks=[2,3,1,1])", &given);
        assert_eq!(got, [10.5, -36.0, f64::NEG_INFINITY]);
    }
}
