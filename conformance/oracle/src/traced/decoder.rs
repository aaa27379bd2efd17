//! Reads a traced node as a case. A node with a parameter or an operand that its decoder does not read has
//! no case, so a feature that ggml adds later is never judged as if it were not there.

use std::cell::Cell;

use ggml_harness_vocabulary::{FORMER_REPACK, TracedNode};

use super::region::{Held, Region, standing_type, type_of};
use crate::case::{Case, Layout, Value};
use crate::formats::{self, Codebooks, Type};
use crate::numbers::Shape;
use crate::op::{BUFFERS, Forms};

/// Kernels choose their paths by alignments up to this.
const WIDEST_ALIGNMENT: u64 = 64;

#[derive(Clone)]
pub struct Decoded {
    /// It has the node's types, shapes and parameters.
    pub(super) case: Case,
    pub operands: Vec<(&'static str, Region)>,
    pub output: Region,
    /// The output's elements, in order, are judged as a tensor of this shape.
    pub(super) shape: Shape,
}

pub(super) struct Decoder<'a> {
    pub node: &'a TracedNode,
    pub case: Case,
    pub operands: Vec<(&'static str, Region)>,
    pub shape: Shape,
    read_parameters: Cell<u16>,
    read_sources: usize,
}

impl Decoder<'_> {
    /// Names the sources in order. A name that ends in `?` may be missing.
    pub fn bind(&mut self, names: &[&'static str]) -> Option<&mut Self> {
        for (position, name) in names.iter().enumerate() {
            match self.node.sources.get(position).and_then(Option::as_ref) {
                Some(tensor) => self.operands.push((name.trim_end_matches('?'), tensor.into())),
                None if name.ends_with('?') => {}
                None => return None,
            }
        }
        self.read_sources = names.len();
        Some(self)
    }

    /// Sets the keys that follow from the operands, as a graph of our own does.
    pub fn fit(&mut self) -> &mut Self {
        let forms = self.operands.iter().map(|(name, it)| (*name, standing_type(&it.tensor), it.shape()));
        let computation = self.case.op.computation.as_ref().expect("a decoded op is one node");
        (computation.fit)(&mut self.case, &Forms(forms.collect()));
        self
    }

    pub fn become_op(&mut self, name: &str) {
        self.case = Case::simplest(crate::ops::named(name).expect("it is built in"));
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.case.set(key, value);
        self
    }

    pub fn int(&self, position: usize) -> i64 {
        self.read_parameters.set(self.read_parameters.get() | 1 << position);
        self.node.parameters[position].into()
    }

    pub fn real(&self, position: usize) -> f32 {
        f32::from_bits(self.int(position) as u32)
    }

    /// Nothing if one is negative.
    pub fn sizes<const N: usize>(&self, positions: [usize; N]) -> Option<[usize; N]> {
        let numbers = positions.map(|position| self.int(position));
        numbers.iter().all(|number| *number >= 0).then(|| numbers.map(|number| number as usize))
    }

    /// The word for an enumerator, which is its position in `words`.
    pub fn word(&self, position: usize, words: &[&'static str]) -> Option<&'static str> {
        words.get(usize::try_from(self.int(position)).ok()?).copied()
    }

    /// Sets these keys from the parameters that start at `first`.
    pub fn reals(&mut self, first: usize, keys: &[&str]) -> &mut Self {
        keys.iter().zip(first..).for_each(|(key, position)| self.case.set(key, self.real(position)));
        self
    }

    pub fn ints(&mut self, first: usize, keys: &[&str]) -> &mut Self {
        keys.iter().zip(first..).for_each(|(key, position)| self.case.set(key, self.int(position)));
        self
    }

    /// Sets each key to the type of an operand.
    pub fn types(&mut self, keys: &[(&str, &str)]) -> &mut Self {
        keys.iter().for_each(|(key, operand)| self.case.set(key, self.ty(operand)));
        self
    }

    pub fn get(&self, operand: &str) -> Option<&Region> {
        self.operands.iter().find(|(name, _)| *name == operand).map(|(_, region)| region)
    }

    /// An operand that is missing has no extents.
    pub fn of(&self, operand: &str) -> Shape {
        self.get(operand).map_or([0; 4], Region::shape)
    }

    pub fn ty(&self, operand: &str) -> Type {
        self.get(operand).map_or(Type::F32, |region| standing_type(&region.tensor))
    }

    pub fn output_type(&self) -> Type {
        standing_type(&self.node.output)
    }

    /// Leaves out the rows that the op does not read, such as those by which a mask is padded.
    pub fn keep_rows(&mut self, operand: &str, rows: usize) {
        for (_, region) in self.operands.iter_mut().filter(|(name, _)| *name == operand) {
            region.tensor.shape[1] = region.tensor.shape[1].min(rows);
        }
    }
}

impl Decoded {
    /// Nothing if no reference covers the node.
    pub fn new(node: &TracedNode) -> Option<Self> {
        let mut filled = node.operands().filter(|it| !it.shape.contains(&0));
        if let ("CONCAT", Some(only), None) = (&*node.op, filled.next(), filled.next()) {
            let (op, sources) = ("CONT".to_owned(), vec![Some(only.clone())]);
            return Self::new(&TracedNode { op, sources, parameters: [0; 16], ..node.clone() });
        }
        let op = crate::ops::all().iter().find(|op| op.name == node.op && op.computation.is_some())?;
        let mut decoder = Decoder {
            node,
            case: Case::simplest(op),
            operands: Vec::new(),
            shape: node.output.shape,
            read_parameters: Cell::new(0),
            read_sources: 0,
        };
        type_of(&node.output).filter(|_| node.operands().all(|it| !it.shape.contains(&0)))?;
        super::ops::decode(&mut decoder)?;
        let Decoder { case, operands, shape, read_parameters, read_sources, .. } = decoder;
        let is_read = |position: usize| read_parameters.get() >> position & 1 == 1;
        let is_understood = node.parameters.iter().enumerate().all(|(at, value)| *value == 0 || is_read(at))
            && node.sources.iter().skip(read_sources).all(Option::is_none);
        is_understood.then(|| Self { case, operands, output: (&node.output).into(), shape })
    }

    pub fn op(&self) -> &'static str {
        self.case.op.name
    }

    /// ggml says nothing of a window that lies wholly in the padding, or that is longer than its signal.
    pub fn has_window_out_of_range(&self) -> bool {
        let slides = self.case.get("kernel").is_some();
        slides && self.case.op.rules.iter().any(|rule| !(rule.holds)(&self.case))
    }

    /// The operand whose values are indices into another, if the op has one.
    pub fn indices(&self) -> Option<&Region> {
        self.chosen_along().and(self.operands.iter().find(|(name, _)| *name == "ids")).map(|(_, it)| it)
    }

    fn chosen_along(&self) -> Option<(&'static str, usize)> {
        match self.op() {
            "GET_ROWS" => Some(("a", 1)),
            "SET_ROWS" => Some(("dst", 1)),
            "MUL_MAT_ID" => Some(("a", 2)),
            _ => None,
        }
    }

    /// The node with only the rows or experts that `ids` names, and `ids` renumbered to suit. So its cost
    /// does not grow with a vocabulary or a cache. Nothing if an index is out of range.
    pub fn narrowed(&self, ids: &Held) -> Option<(Self, Held)> {
        let ((operand, dimension), values) = (self.chosen_along()?, ids.values(&Codebooks::default()));
        let mut narrowed = self.clone();
        let region = &mut narrowed.operands.iter_mut().find(|(name, _)| *name == operand)?.1;
        // An expert of -1 is skipped.
        let is_skip = |id: f64| id == -1.0 && self.op() == "MUL_MAT_ID";
        let is_inside = |id: &f64| (0.0..region.shape()[dimension] as f64).contains(id) || is_skip(*id);
        values.iter().all(is_inside).then_some(())?;
        let mut chosen: Vec<usize> = values.iter().map(|id| *id as usize).collect();
        chosen.sort_unstable();
        chosen.dedup();
        let place = |id: &f64| {
            if is_skip(*id) { *id } else { chosen.partition_point(|it| *it < *id as usize) as f64 }
        };
        let bytes = formats::encode(ids.ty, &values.iter().map(place).collect::<Vec<_>>());
        let count = chosen.len();
        region.chosen = Some((dimension, chosen));
        match self.op() {
            "GET_ROWS" => narrowed.case.set("ne", region.shape()),
            "MUL_MAT_ID" => narrowed.case.set("experts", count),
            _ => {
                // Two rows for one place race, and then nothing is promised.
                let is_distinct = |row: &[f64]| {
                    std::collections::BTreeSet::from_iter(row.iter().map(|it| *it as u64)).len() == row.len()
                };
                values.chunks(ids.shape[0]).all(is_distinct).then_some(())?;
                (narrowed.output.chosen, narrowed.shape) = (region.chosen.clone(), region.shape());
                narrowed.case.set("spare", count - ids.shape[0]);
            }
        }
        Some((narrowed, Held { bytes, ..ids.clone() }))
    }

    /// Its case, with as much of the node's use of memory as a name can say.
    pub fn case(&self) -> Case {
        self.placed(self.case.clone())
    }

    pub(super) fn placed(&self, case: Case) -> Case {
        let mut case = if case.lacks_period() { case.with_period() } else { case };
        let mut suggest = |key: &str, value: Value| {
            let changed = case.op.position(key).map(|position| case.with(position, value));
            if let Some(changed) = changed.filter(|it| it.check().is_ok()) {
                case = changed;
            }
        };
        let output = &self.output.tensor;
        for (position, (name, Region { tensor, .. })) in self.operands.iter().enumerate() {
            let buffer_type =
                if tensor.buffer_type == FORMER_REPACK { "CPU_REPACK" } else { &tensor.buffer_type };
            if let Some(buffer) = BUFFERS.into_iter().find(|it| *it == buffer_type) {
                suggest("buffer", buffer.into());
            }
            let offset = (tensor.address % WIDEST_ALIGNMENT) as usize;
            let offset = Some(offset).filter(|it| tensor.root != tensor.id && it % tensor.block_bytes == 0);
            if let Some(layout) = Layout::of_strides(tensor.blocks(), tensor.strides, tensor.block_bytes) {
                let offset = (offset.unwrap_or(0) / tensor.block_bytes) as u32;
                suggest(&format!("layout_{name}"), Value::Layout(Layout { offset, ..layout }));
            }
            if position == 0 && output.root == tensor.root {
                suggest("inplace", true.into());
            } else if output.address == tensor.address && output.overlaps(tensor) {
                suggest("alias", (*name).into());
            }
        }
        case
    }
}
