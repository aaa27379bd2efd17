//! A llama layer: grouped-query attention with RoPE over a KV cache, then a gated feed-forward part.

use super::{attend, enter, inner_width, rms_norm};
use crate::formats::Type;
use crate::graphs::builder::{Builder, op};
use crate::graphs::schedule::Batch;
use crate::graphs::script::Id;
use crate::numbers::{Tensor, tabulate};

/// The cache is read in whole multiples of this, so that one graph serves several steps.
const CELL_PADDING: usize = 32;

/// The inputs that all layers share. Each token of the case has a cell of its own, in order.
pub(super) struct Attention {
    cells: usize,
    cells_read: usize,
    is_flash: bool,
    positions: Id,
    mask: Id,
    k_rows: Id,
    v_rows: Id,
}

impl Attention {
    pub fn new(b: &mut Builder, batches: &[Batch], index: usize) -> Self {
        let owners: Vec<_> = batches[..=index].iter().flat_map(Batch::tokens).collect();
        let new = owners.len() - batches[index].count()..owners.len();
        let cells = batches.iter().map(Batch::count).sum::<usize>().next_multiple_of(CELL_PADDING);
        let cells_read = owners.len().next_multiple_of(CELL_PADDING);
        let is_flash = b.case.word("model") == "llama_flash";

        let shape = [cells_read, new.len(), 1, 1];
        let mask = tabulate(shape, |[cell, token, ..]| {
            let (sequence, position) = owners[new.start + token];
            let is_seen = owners.get(cell).is_some_and(|&(owner, at)| owner == sequence && at <= position);
            if is_seen { 0.0 } else { f64::NEG_INFINITY }
        });
        let mask = Tensor::from_values(if is_flash { Type::F16 } else { Type::F32 }, shape, &mask);
        // A transposed cache is written element by element.
        let width = b.case.size("heads") * b.case.size("head_size");
        let elements = new.clone().flat_map(|cell| (0..width).map(move |element| element * cells + cell));
        let v_rows: Vec<usize> = if is_flash { new.clone().collect() } else { elements.collect() };
        Self {
            cells,
            cells_read,
            is_flash,
            positions: b.indices("positions", Type::I32, owners[new.clone()].iter().map(|owner| owner.1)),
            mask: b.input("mask", mask),
            k_rows: b.indices("k_rows", Type::I64, new),
            v_rows: b.indices("v_rows", Type::I64, v_rows),
        }
    }

    fn rotated(&self, b: &mut Builder, name: &str, x: Id, heads: usize) -> Id {
        let size = b.case.size("head_size");
        let flat = b.project(name, x, size * heads);
        let by_head = b.reshape(flat, [size, heads, b.shape(x)[1], 1]);
        let mode = if b.case.int("seed") % 2 == 0 { "norm" } else { "neox" };
        let rope = op("ROPE").and("mode", mode).and("n_dims", size);
        b.node(rope, &[("a", by_head), ("pos", self.positions)], b.shape(by_head))
    }

    fn of(&self, b: &mut Builder, layer: usize, x: Id) -> Id {
        let [heads, group, size] = ["heads", "group", "head_size"].map(|key| b.case.size(key));
        let (width, tokens, cells) = (heads * size, b.shape(x)[1], self.cells);
        let [k_cache, v_cache] = ["k", "v"]
            .map(|name| b.state(&format!("{layer}.{name}_cache"), b.case.ty("cache"), [width, cells, 1, 1]));

        let q = self.rotated(b, &format!("{layer}.q"), x, heads * group);
        let v = b.project(&format!("{layer}.v"), x, width);
        let k = self.rotated(b, &format!("{layer}.k"), x, heads);
        let k = b.view(k, [width, tokens, 1, 1], [width, width * tokens, width * tokens], 0);
        b.set_rows(k_cache, k, self.k_rows);

        // As in llama.cpp, only the order of the nodes puts these reads after the writes.
        let whole = width * cells;
        let by_cell = |b: &mut Builder, cache| {
            b.view(cache, [size, self.cells_read, heads, 1], [width, size, whole], 0)
        };
        let v = if self.is_flash {
            b.set_rows(v_cache, v, self.v_rows);
            by_cell(b, v_cache)
        } else {
            let (cache, v) = (b.reshape(v_cache, [1, whole, 1, 1]), b.reshape(v, [1, width * tokens, 1, 1]));
            b.set_rows(cache, v, self.v_rows);
            b.view(v_cache, [self.cells_read, size, heads, 1], [cells, cells * size, whole], 0)
        };
        let operands = [b.permute(q, [0, 2, 1, 3]), by_cell(b, k_cache), v];
        attend(b, operands, Some(self.mask))
    }
}

pub(super) fn layer(b: &mut Builder, layer: usize, x: Id, attention: &Attention) -> Id {
    let (width, inner) = (b.shape(x)[0], inner_width(b));
    enter(b, layer, 0);
    let normal = rms_norm(b, &format!("{layer}.attention"), x);
    let attended = attention.of(b, layer, normal);
    let change = b.project(&format!("{layer}.out"), attended, width);
    let x = b.binary("ADD", change, x);

    enter(b, layer, 1);
    let normal = rms_norm(b, &format!("{layer}.ffn"), x);
    let [gate, up] = ["gate", "up"].map(|name| b.project(&format!("{layer}.{name}"), normal, inner));
    let gated = b.binary("SWIGLU", gate, up);
    let change = b.project(&format!("{layer}.down"), gated, width);
    b.binary("ADD", change, x)
}
