//! An op's definition: its keys, inputs, call, reference and bound.
//!
//! Sizes, layouts, poison, guards, thread counts, aliasing and shrinking are not part of a definition.
//! Shared code derives them from the keys and operands that it declares.

use ggml_harness_vocabulary::Slot;
use semver::Version;

use super::{
    Axis, Call, Computation, Draw, Expected, Graph, Inputs, Key, Load, MakeInputs, Op, Reference, Rule,
};
use crate::case::Case;
use crate::formats::Type;
use crate::gradient;
use crate::numbers::{Precision, Shape};

/// ggml's CPU backend aborts above this.
const MOST_THREADS: i64 = 512;

/// The extra buffer types that weights are tried in. A device that has another is reported.
pub const BUFFERS: [&str; 4] = ["none", "CPU_REPACK", "AMX", "CPU_KLEIDIAI"];

/// The name, type and shape of each operand of a graph's node.
pub struct Forms(pub Vec<(&'static str, Type, Shape)>);

impl Forms {
    pub fn get(&self, operand: &str) -> Option<(Type, Shape)> {
        self.0.iter().find(|(name, ..)| *name == operand).map(|&(_, ty, shape)| (ty, shape))
    }

    pub fn of(&self, operand: &str) -> (Type, Shape) {
        self.get(operand).unwrap_or_else(|| panic!("the node has no `{operand}`"))
    }
}

/// An op in the making.
pub struct Definition {
    pub(crate) op: Op,
    pub(crate) inputs: MakeInputs,
    call: Option<Call>,
    reference: Option<Reference>,
    fit: fn(&mut Case, &Forms),
}

impl Definition {
    pub fn new(name: &'static str, keys: impl IntoIterator<Item = Key>) -> Self {
        let op = Op {
            name,
            keys: keys.into_iter().collect(),
            operands: Vec::new(),
            written: Vec::new(),
            weights: None,
            aliases: Vec::new(),
            rules: Vec::new(),
            cell_filter: Box::new(|_| true),
            favoured: Box::new(|_| true),
            since: Box::new(|_| None),
            adjust: Box::new(|_| ()),
            cost: None,
            load: None,
            axes: Vec::new(),
            retests: Box::new(|_| Vec::new()),
            share: 2,
            always: Vec::new(),
            sweeps: Vec::new(),
            grids: Vec::new(),
            fused_at: "",
            computation: None,
        };
        let fit = |case: &mut Case, forms: &Forms| {
            case.set("type", forms.of("a").0);
            case.set("ne", forms.of("a").1);
        };
        Self { op, inputs: Box::new(|_, _| Inputs::default()), call: None, reference: None, fit }
    }

    pub fn key(mut self, key: Key) -> Self {
        self.op.keys.push(key);
        self
    }

    /// Names the operands, each of which gets a layout, and draws their data.
    pub fn inputs(
        mut self,
        operands: &[&'static str],
        make: impl Fn(&Case, &mut Draw) -> Inputs + Send + Sync + 'static,
    ) -> Self {
        self.op.operands = operands.to_vec();
        Self { inputs: Box::new(make), ..self }
    }

    /// Builds the op from its operands, and gives the output.
    pub fn call(self, call: impl Fn(&Case, &mut Graph) -> Slot + Send + Sync + 'static) -> Self {
        Self { call: Some(Box::new(call)), ..self }
    }

    /// What a backend with this precision may answer.
    pub fn reference(
        self,
        reference: impl Fn(&Case, &Inputs, &Precision) -> Expected + Send + Sync + 'static,
    ) -> Self {
        Self { reference: Some(Box::new(reference)), ..self }
    }

    /// Sets the keys that follow from the operands, for a node of a graph. The default takes `type`
    /// and `ne` from `a`.
    pub fn fit(self, fit: fn(&mut Case, &Forms)) -> Self {
        Self { fit, ..self }
    }

    /// Leaves out combinations of the enumerated keys.
    pub fn cells_where(mut self, keep: impl Fn(&Case) -> bool + Send + Sync + 'static) -> Self {
        self.op.cell_filter = Box::new(keep);
        self
    }

    /// A third of the random cases are kept for these cells, which have more paths than the rest.
    pub fn favours(mut self, cells: impl Fn(&Case) -> bool + Send + Sync + 'static) -> Self {
        self.op.favoured = Box::new(cells);
        self
    }

    /// The first ggml whose contract allows a case, where no missing constructor would show it.
    /// The case is absent from an older one.
    pub fn since(mut self, version: impl Fn(&Case) -> Option<Version> + Send + Sync + 'static) -> Self {
        self.op.since = Box::new(version);
        self
    }

    /// A condition of ggml's contract. Typed and shrunk cases are held to it, and drawn ones redrawn.
    pub fn require(
        mut self,
        text: &'static str,
        holds: impl Fn(&Case) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.op.rules.push(Rule { text, holds: Box::new(holds) });
        self
    }

    /// Changes each drawn case and probe, where redrawing would rarely meet a condition.
    pub fn adjust(mut self, adjust: impl Fn(&mut Case) + Send + Sync + 'static) -> Self {
        self.op.adjust = Box::new(adjust);
        self
    }

    /// Replaces the volume as the measure of a case's time and memory.
    pub fn cost(mut self, cost: impl Fn(&Case) -> usize + Send + Sync + 'static) -> Self {
        self.op.cost = Some(Box::new(cost));
        self
    }

    /// Replaces the estimate of three tensors as large as the cost.
    pub fn load(mut self, load: impl Fn(&Case) -> Load + Send + Sync + 'static) -> Self {
        self.op.load = Some(Box::new(load));
        self
    }

    /// With the key `period`, the data repeats along these.
    pub fn axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        self.op.axes = axes.into_iter().collect();
        self
    }

    /// Cases of the same shapes whose data no legal kernel rounds much, and which between them use
    /// every term. They run after a case that is inconclusive, or that is the first of them.
    pub fn retests(mut self, retests: impl Fn(&Case) -> Vec<Case> + Send + Sync + 'static) -> Self {
        self.op.retests = Box::new(retests);
        self
    }

    /// The op's share of the random cases. The default is 2.
    pub fn share(mut self, share: usize) -> Self {
        self.op.share = share;
        self
    }

    /// The keys of a case that is in every run, for a sweep that chance would not complete.
    pub fn always(mut self, keys: &'static str) -> Self {
        self.op.always.push(keys);
        self
    }

    /// Each combination of these keys' values is in every run, since together they choose a kernel.
    pub fn sweeps(mut self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        self.op.sweeps.push(keys.into_iter().map(Into::into).collect());
        self
    }

    /// Keys with spaces between them and `|` between each one's values. Every combination is in every run, if
    /// its cells work.
    pub fn grid(mut self, keys: &'static str) -> Self {
        self.op.grids.push(keys);
        self
    }

    /// The keys, with spaces between them, that a probe needs for backends to fuse it. Each cell is also tried
    /// with these, and sweeps start from them, since a near miss of what is never fused shows nothing.
    pub fn fused_at(mut self, keys: &'static str) -> Self {
        self.op.fused_at = keys;
        self
    }

    /// The op writes into this operand.
    pub fn writes(mut self, operand: &'static str) -> Self {
        self.op.written.push(operand);
        self
    }

    /// The function given to [`Graph::op`] has an `_inplace` form, which writes into the first operand.
    pub fn has_inplace_form(self) -> Self {
        self.key(Key::cell("inplace", &[false, true]).quiet())
    }

    /// ggml's graph allocator may put the output in this operand's memory.
    pub fn may_alias(self, operand: &'static str) -> Self {
        self.may_alias_if(operand, |_| true)
    }

    /// The same, when `matches` says that the operand has the output's type and shape.
    pub fn may_alias_if(
        mut self,
        operand: &'static str,
        matches: impl Fn(&Case) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.op.aliases.push(Rule { text: operand, holds: Box::new(matches) });
        self
    }

    /// This operand is also tried in each extra buffer type, which the key `buffer` names.
    pub fn weights(mut self, operand: &'static str) -> Self {
        self.op.weights = Some(operand);
        self.key(Key::cell("buffer", &BUFFERS).quiet())
    }

    /// Takes the call and the reference out, for a chain that builds on them.
    pub(crate) fn take_steps(&mut self) -> (Call, Reference) {
        let steps = self.call.take().zip(self.reference.take());
        steps.unwrap_or_else(|| panic!("{} needs a call and a reference", self.op.name))
    }

    pub(crate) fn into_op(mut self) -> Op {
        let (call, reference) = self.take_steps();
        let Self { op, inputs, fit, .. } = self.with_shared_keys().with_gradients();
        Op { computation: Some(Computation { inputs, call, reference, fit }), ..op }
    }

    /// For keys whose cases are whole graphs.
    pub(crate) fn into_graphs(self) -> Op {
        self.with_shared_keys().op
    }

    /// A chain's gradient is that of its ops, and ggml has none for an op that writes into an operand.
    fn with_gradients(self) -> Self {
        if self.op.name.contains('+') || self.op.operands.is_empty() || !self.op.written.is_empty() {
            return self;
        }
        let key = Key::undrawn(gradient::KEY, &[&["none"], &self.op.operands[..]].concat());
        self.key(key)
            .require("with `gradient_of`, a case is small and dense, and not in place", gradient::is_plain)
    }

    /// Adds the keys that every op has.
    fn with_shared_keys(mut self) -> Self {
        self.op.keys.extend(self.op.operands.iter().map(|operand| Key::layout(operand)));
        if !self.op.aliases.is_empty() {
            let choices: Vec<&str> =
                ["none", "none"].into_iter().chain(self.op.aliases.iter().map(|rule| rule.text)).collect();
            self.op.keys.push(Key::one_of("alias", &choices).quiet());
        }
        if !self.op.axes.is_empty() {
            // Never drawn: only a large case needs it.
            self = self.key(Key::int("period", 0..=0).quiet());
            self = self.require("`period` is not 1", |case| case.int("period") != 1);
        }
        self.key(Key::int("threads", 1..=7).typically(1_i64))
            .key(Key::one_of("runs", &[1_i64, 1, 1, 1, 1, 2]).quiet())
            .key(Key::int("seed", 0..=u32::MAX.into()))
            .require("`threads` is at most 512", |case| case.int("threads") <= MOST_THREADS)
    }
}
