//! What a definition builds its op with.

use ggml_harness_vocabulary::{Arg, Program, Slot, Step};

use crate::formats::Type;

/// Makes a `Vec<Arg>` from slots, numbers, flags, types and the names of constants.
#[macro_export]
macro_rules! args {
    ($($arg:expr),* $(,)?) => { vec![$(ggml_harness_vocabulary::Arg::from($arg)),*] };
}

impl From<Type> for Arg {
    fn from(ty: Type) -> Self {
        Self::Constant(ty.enum_name().into())
    }
}

pub struct Graph<'a> {
    program: &'a mut Program,
    operands: &'a [(&'static str, Slot)],
    in_place: bool,
    further_outputs: Vec<Slot>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(
        program: &'a mut Program,
        operands: &'a [(&'static str, Slot)],
        in_place: bool,
    ) -> Self {
        Self { program, operands, in_place, further_outputs: Vec::new() }
    }

    pub fn optional(&self, operand: &str) -> Option<Slot> {
        self.operands.iter().find(|(name, _)| *name == operand).map(|(_, slot)| *slot)
    }

    pub fn input(&self, operand: &str) -> Slot {
        self.optional(operand).unwrap_or_else(|| panic!("the definition draws no `{operand}`"))
    }

    /// Calls any function of `ggml.h` that makes a tensor or sets an option of one.
    pub fn call(&mut self, function: &str, args: Vec<Arg>) -> Slot {
        self.program.call(function, args)
    }

    /// Calls the op's constructor, or its `_inplace` form if the case asks for that.
    pub fn op(&mut self, function: &str, args: Vec<Arg>) -> Slot {
        let suffix = if self.in_place { "_inplace" } else { "" };
        self.program.call(format!("{function}{suffix}"), args)
    }

    /// Gives `target`, whose rows from `first_row` on are then `source`'s after ggml's quantiser.
    pub fn quantise(
        &mut self,
        target: Slot,
        source: Slot,
        importance: Option<Slot>,
        first_row: usize,
    ) -> Slot {
        self.program.push(Step::Quantise { target, source, importance, first_row });
        // RPC asserts on a graph that has no node.
        self.call("ggml_reshape", args![target, target])
    }

    /// Builds with `slot` in the place of an operand, so that a chain can feed one definition's op from another.
    pub fn with_input(
        &mut self,
        operand: &'static str,
        slot: Slot,
        build: impl FnOnce(&mut Graph) -> Slot,
    ) -> Slot {
        let operands = [&[(operand, slot)], self.operands].concat();
        build(&mut Graph::new(self.program, &operands, self.in_place))
    }

    /// Has another tensor judged, against the next of [`Expected::then`](super::Expected::then).
    pub fn also_output(&mut self, slot: Slot) {
        self.further_outputs.push(slot);
    }

    pub(crate) fn into_further_outputs(self) -> Vec<Slot> {
        self.further_outputs
    }
}
