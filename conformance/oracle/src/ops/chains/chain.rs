//! Joins ops into one definition, and adds the near misses that any chain has.

use ggml_harness_vocabulary::Slot;

use super::super::types::exactly;
use crate::args;
use crate::case::{Case, Value};
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Graph, Inputs, Key};

/// The type and shape of the tensor that flows along a chain.
pub type Flow = fn(&Case) -> (Type, Shape);

/// What becomes of the intermediate result at the joint `at`. Each but the last forbids dropping it.
const MISSES: [&str; 8] =
    ["none", "none", "none", "none", "output", "read_again", "read_through_view", "overwritten"];

/// The result of the stage before, and whether this stage is asked to write into it.
#[derive(Clone, Copy)]
pub struct Joint {
    pub slot: Slot,
    pub in_place: bool,
}

impl Joint {
    pub fn call(self, graph: &mut Graph, function: &str, rest: Vec<ggml_harness_vocabulary::Arg>) -> Slot {
        let suffix = if self.in_place { "_inplace" } else { "" };
        graph.call(&format!("{function}{suffix}"), [args![self.slot], rest].concat())
    }
}

type Call = Box<dyn Fn(&Case, &mut Graph, Joint) -> Slot + Send + Sync>;
type Apply = Box<dyn Fn(&Case, &Inputs, &Precision, Expected) -> Expected + Send + Sync>;

pub struct Chain {
    /// Its graph and reference are those of the first stage, until [`Self::finish`].
    definition: Definition,
    pub flow: Flow,
    /// The first stage is an op, and not just the operand `a`.
    starts_with_op: bool,
    calls: Vec<Call>,
    references: Vec<Apply>,
}

/// A new copy of one of a family's definitions.
pub fn definition(family: fn() -> Vec<Definition>, name: &str) -> Definition {
    family().into_iter().find(|it| it.op.name == name).unwrap_or_else(|| panic!("its family has no {name}"))
}

/// `inputs`, with another tensor for one operand.
pub fn replacing(inputs: &Inputs, operand: &'static str, tensor: Tensor) -> Inputs {
    let others = inputs.iter().filter(|(name, _)| *name != operand);
    others.fold(Inputs::new(operand, tensor), |inputs, (name, tensor)| inputs.with(name, tensor.clone()))
}

/// What the next op reads of a result: the values after their rounding to its type.
pub fn stored(result: Expected) -> Expected {
    let (ty, roundoff) = (result.ty, result.ty.unit_roundoff());
    let (most, floor) = (ty.max_finite(), roundoff * ty.min_normal());
    let store = |x: Approx| match x.most() {
        0.0 => x,
        size if size < most => x.rounded(roundoff).widened(floor),
        _ => Approx::ANY,
    };
    Expected::within(ty, result.shape, result.values.into_iter().map(store).collect())
}

fn copy(of: &Expected) -> Expected {
    Expected::within(of.ty, of.shape, of.values.clone())
}

impl Chain {
    /// Starts with the op of `first`, and takes over its keys and operands.
    pub fn after(name: &'static str, mut first: Definition, flow: Flow) -> Self {
        (first.op.name, first.op.always, first.op.grids) = (name, Vec::new(), Vec::new());
        Self {
            definition: first.share(1),
            flow,
            starts_with_op: true,
            calls: Vec::new(),
            references: Vec::new(),
        }
    }

    /// Starts from the operand `a` of `source`, whose own op is left out.
    pub fn over(name: &'static str, source: Definition, flow: Flow) -> Self {
        let source = source
            .call(|_, g| g.input("a"))
            .reference(|_, x, _| Expected::within(x["a"].ty, x["a"].shape, exactly(&x["a"].values)));
        Self { starts_with_op: false, ..Self::after(name, source, flow) }
    }

    pub fn with(self, change: impl FnOnce(Definition) -> Definition) -> Self {
        Self { definition: change(self.definition), ..self }
    }

    /// See [`Definition::fused_at`].
    pub fn fused_at(self, keys: &'static str) -> Self {
        self.with(|op| op.fused_at(keys))
    }

    /// Keeps some values of an enumerated key. The op's own definition tries the rest.
    pub fn only<V: Into<Value> + Copy>(self, key: &str, values: &[V]) -> Self {
        self.instead(Key::cell(key, values))
    }

    /// Replaces the key of the same name.
    pub fn instead(mut self, key: Key) -> Self {
        let position = self.definition.op.known_position(&key.name).unwrap_or_else(|cause| panic!("{cause}"));
        self.definition.op.keys[position] = Key { quiet: self.definition.op.keys[position].quiet, ..key };
        self
    }

    /// Changes each drawn case, after the first op's definition has.
    pub fn adjust(mut self, further: impl Fn(&mut Case) + Send + Sync + 'static) -> Self {
        let earlier = self.definition.op.adjust;
        self.definition.op.adjust = Box::new(move |case| {
            earlier(case);
            further(case);
        });
        self
    }

    /// Keeps these operands dense. The op's own definition tries their layouts.
    pub fn dense(mut self, operands: &[&str]) -> Self {
        self.definition.op.operands.retain(|operand| !operands.contains(operand));
        self
    }

    /// Draws further operands. Those in `with_layouts` get a layout.
    pub fn draws(
        mut self,
        with_layouts: &[&'static str],
        more: impl Fn(&Case, &mut Draw, Inputs) -> Inputs + Send + Sync + 'static,
    ) -> Self {
        self.definition.op.operands.extend(with_layouts);
        let earlier = self.definition.inputs;
        self.definition.inputs = Box::new(move |case, draw| {
            let inputs = earlier(case, draw);
            more(case, draw, inputs)
        });
        self
    }

    /// Tells the axes about a further operand that is not shaped like the result.
    pub fn placing(mut self, place: impl Fn(Axis) -> Axis) -> Self {
        self.definition.op.axes = self.definition.op.axes.into_iter().map(place).collect();
        self
    }

    /// Only the last stage may have further outputs.
    pub fn stage(
        mut self,
        call: impl Fn(&Case, &mut Graph, Joint) -> Slot + Send + Sync + 'static,
        reference: impl Fn(&Case, &Inputs, &Precision, Expected) -> Expected + Send + Sync + 'static,
    ) -> Self {
        self.calls.push(Box::new(call));
        self.references.push(Box::new(reference));
        self
    }

    /// The output no longer fits in the memory of any operand so far.
    pub fn unaliased(mut self) -> Self {
        self.definition.op.aliases.clear();
        self
    }

    pub fn finish(self) -> Definition {
        let Self { mut definition, starts_with_op, calls, references, .. } = self;
        let skipped = usize::from(!starts_with_op);
        let joints = (calls.len() - skipped) as i64;
        let miss = move |case: &Case, stage: usize| {
            if case.size("at") + skipped == stage { case.word("miss") } else { "none" }
        };
        let (first_call, first_reference) = definition.take_steps();

        let call = move |case: &Case, graph: &mut Graph| {
            let mut slot = first_call(case, graph);
            let mut further: Vec<Slot> = case.in_place().then(|| graph.input("a")).into_iter().collect();
            for (stage, call) in calls.iter().enumerate() {
                further.extend(keep_alive(graph, slot, miss(case, stage)));
                slot = call(case, graph, Joint { slot, in_place: miss(case, stage) == "overwritten" });
            }
            further.into_iter().for_each(|slot| graph.also_output(slot));
            slot
        };
        let reference = move |case: &Case, inputs: &Inputs, p: &Precision| {
            let mut result = first_reference(case, inputs, p);
            let mut further: Vec<Expected> = case.in_place().then(|| copy(&result)).into_iter().collect();
            for (stage, reference) in references.iter().enumerate() {
                if !matches!(miss(case, stage), "none" | "overwritten") {
                    further.push(copy(&result));
                }
                let operand = if stage < skipped { result } else { stored(result) };
                result = reference(case, inputs, p, operand);
            }
            further.into_iter().fold(result, Expected::then)
        };
        for rule in &mut definition.op.aliases {
            let matches = std::mem::replace(&mut rule.holds, Box::new(|_| false));
            rule.holds = Box::new(move |case| case.word("miss") != "overwritten" && matches(case));
        }
        definition
            .call(call)
            .reference(reference)
            .key(Key::one_of("miss", &MISSES).quiet())
            .key(Key::one_of("at", &(0..joints).collect::<Vec<_>>()).quiet())
            .sweeps(["miss", "at"])
            .require("an input is overwritten at most once", |c| {
                !c.in_place() || c.word("miss") != "overwritten"
            })
    }
}

/// The further output by which a miss shows that `intermediate` was computed.
fn keep_alive(graph: &mut Graph, intermediate: Slot, miss: &str) -> Option<Slot> {
    let read = match miss {
        "output" => return Some(intermediate),
        "read_again" => intermediate,
        "read_through_view" => graph.call("ggml_permute", args![intermediate, 0_i64, 1_i64, 2_i64, 3_i64]),
        _ => return None,
    };
    Some(graph.call("ggml_cont", args![read]))
}
