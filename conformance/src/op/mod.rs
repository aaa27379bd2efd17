//! The record that describes an op: its keys, inputs, graph, reference and bound.
//!
//! Sizes, layouts, poison, guards, thread counts, aliasing and shrinking are not part of a record.
//! Shared code derives them from the keys and operands that it declares.

mod expected;
mod graph;
mod inputs;
mod key;

use ggml_harness_vocabulary::program::Slot;
use ggml_harness_vocabulary::suggest;
use semver::Version;

pub use expected::{Expected, Violation};
pub use graph::Graph;
pub use inputs::{ALL_FAMILIES, Draw, Inputs, MODERATE_FAMILIES};
pub(crate) use key::Domain;
pub use key::Key;

use crate::case::Case;
use crate::numbers::Precision;

/// ggml's CPU backend aborts above this.
const MOST_THREADS: i64 = 512;

/// The extra buffer types that weights are tried in. A device that has another is reported.
pub(crate) const BUFFERS: [&str; 4] = ["none", "CPU_REPACK", "AMX", "CPU_KLEIDIAI"];

pub(crate) type Of<T> = Box<dyn Fn(&Case) -> T + Send + Sync>;
type Adjust = Box<dyn Fn(&mut Case) + Send + Sync>;
type MakeInputs = Box<dyn Fn(&Case, &mut Draw) -> Inputs + Send + Sync>;
type Call = Box<dyn Fn(&Case, &mut Graph) -> Slot + Send + Sync>;
type Reference = Box<dyn Fn(&Case, &Inputs, &Precision) -> Expected + Send + Sync>;

pub(crate) struct Rule {
    pub text: &'static str,
    pub holds: Of<bool>,
}

pub struct Op {
    /// As `ggml_op_desc` gives it. A composite has its function's name, and a chain joins its ops with `+`.
    pub name: &'static str,
    pub(crate) keys: Vec<Key>,
    pub(crate) operands: Vec<&'static str>,
    pub(crate) written: Vec<&'static str>,
    pub(crate) weights: Option<&'static str>,
    pub(crate) aliases: Vec<Rule>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) cell_filter: Of<bool>,
    pub(crate) favoured: Of<bool>,
    pub(crate) since: Of<Option<Version>>,
    pub(crate) adjust: Adjust,
    pub(crate) cost: Option<Of<usize>>,
    pub(crate) share: usize,
    pub(crate) always: Vec<&'static str>,
    pub(crate) inputs: MakeInputs,
    pub(crate) call: Call,
    pub(crate) reference: Reference,
}

impl Op {
    pub fn new(name: &'static str, keys: impl IntoIterator<Item = Key>) -> Self {
        Self {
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
            share: 2,
            always: Vec::new(),
            inputs: Box::new(|_, _| Inputs::default()),
            call: Box::new(move |_, _| panic!("{name} has no graph")),
            reference: Box::new(move |_, _, _| panic!("{name} has no reference")),
        }
    }

    pub fn key(mut self, key: Key) -> Self {
        self.keys.push(key);
        self
    }

    /// Names the operands, each of which gets a layout, and draws their data.
    pub fn inputs(
        self,
        operands: &[&'static str],
        make: impl Fn(&Case, &mut Draw) -> Inputs + Send + Sync + 'static,
    ) -> Self {
        Self { operands: operands.to_vec(), inputs: Box::new(make), ..self }
    }

    /// Builds the op from its operands, and gives the output.
    pub fn call(self, call: impl Fn(&Case, &mut Graph) -> Slot + Send + Sync + 'static) -> Self {
        Self { call: Box::new(call), ..self }
    }

    /// What a backend with this precision may answer.
    pub fn reference(
        self,
        reference: impl Fn(&Case, &Inputs, &Precision) -> Expected + Send + Sync + 'static,
    ) -> Self {
        Self { reference: Box::new(reference), ..self }
    }

    /// Leaves out combinations of the enumerated keys.
    pub fn cells_where(self, keep: impl Fn(&Case) -> bool + Send + Sync + 'static) -> Self {
        Self { cell_filter: Box::new(keep), ..self }
    }

    /// A third of the random cases are kept for these cells, which have more paths than the rest.
    pub fn favours(self, cells: impl Fn(&Case) -> bool + Send + Sync + 'static) -> Self {
        Self { favoured: Box::new(cells), ..self }
    }

    /// The first ggml whose contract allows a case, where no missing constructor would show it.
    /// The case is absent from an older one.
    pub fn since(self, version: impl Fn(&Case) -> Option<Version> + Send + Sync + 'static) -> Self {
        Self { since: Box::new(version), ..self }
    }

    /// A condition of ggml's contract. Typed and shrunk cases are held to it, and drawn ones redrawn.
    pub fn require(
        mut self,
        text: &'static str,
        holds: impl Fn(&Case) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.rules.push(Rule { text, holds: Box::new(holds) });
        self
    }

    /// Changes each drawn case and witness, where redrawing would rarely meet a condition.
    pub fn adjust(self, adjust: impl Fn(&mut Case) + Send + Sync + 'static) -> Self {
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Replaces the volume as the measure of a case's time and memory.
    pub fn cost(self, cost: impl Fn(&Case) -> usize + Send + Sync + 'static) -> Self {
        Self { cost: Some(Box::new(cost)), ..self }
    }

    /// The op's share of the random cases. The default is 2.
    pub fn share(self, share: usize) -> Self {
        Self { share, ..self }
    }

    /// The keys of a case that is in every run, for a sweep that chance would not complete.
    pub fn always(mut self, keys: &'static str) -> Self {
        self.always.push(keys);
        self
    }

    /// The op writes into this operand.
    pub fn writes(mut self, operand: &'static str) -> Self {
        self.written.push(operand);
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
        self.aliases.push(Rule { text: operand, holds: Box::new(matches) });
        self
    }

    /// This operand is also tried in each extra buffer type, which the key `buffer` names.
    pub fn weights(self, operand: &'static str) -> Self {
        Self { weights: Some(operand), ..self }.key(Key::cell("buffer", &BUFFERS).quiet())
    }

    /// Adds the keys that every op has.
    pub(crate) fn with_shared_keys(mut self) -> Self {
        self.keys.extend(self.operands.iter().map(|operand| Key::layout(operand)));
        if !self.aliases.is_empty() {
            let choices: Vec<&str> =
                ["none", "none"].into_iter().chain(self.aliases.iter().map(|rule| rule.text)).collect();
            self.keys.push(Key::one_of("alias", &choices).quiet());
        }
        self.key(Key::int("threads", 1..=7).typically(1_i64))
            .key(Key::one_of("runs", &[1_i64, 1, 1, 1, 1, 2]).quiet())
            .key(Key::int("seed", 0..=u32::MAX.into()))
            .require("`threads` is at most 512", |case| case.int("threads") <= MOST_THREADS)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.keys.iter().position(|key| key.name == name)
    }

    /// The position of a key that a person wrote.
    pub(crate) fn known_position(&self, name: &str) -> Result<usize, String> {
        self.position(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.keys.iter().map(|key| key.name.as_str()));
            format!("{} has no key `{name}`{hint}", self.name)
        })
    }

    /// What a backend with this precision may answer to a case.
    pub fn expected(&self, case: &Case, inputs: &Inputs, precision: &Precision) -> Expected {
        (self.reference)(case, inputs, precision)
    }

    /// Whether `-o NAME` selects it: by its name, or by any op of a chain.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
            || self.name.split('+').any(|part| part.eq_ignore_ascii_case(name))
    }
}
