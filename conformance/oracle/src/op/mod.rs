//! An op: the keys of its cases, and how a case is computed.

mod axis;
mod definition;
mod description;
mod expected;
mod graph;
mod inputs;
mod key;

use ggml_harness_vocabulary::{Slot, suggest};
use semver::Version;

pub use axis::{Axis, ID_BYTES, Load};
pub use definition::{BUFFERS, Definition, Forms};
pub use description::KeyDescription;
pub(crate) use expected::Ranking;
pub use expected::{Expected, Violation};
pub use graph::Graph;
pub use inputs::{ALL_FAMILIES, Draw, Inputs, MODERATE_FAMILIES, norm_families};
pub(crate) use key::Domain;
pub use key::Key;

use crate::case::Case;
use crate::numbers::Precision;

pub(crate) type Of<T> = Box<dyn Fn(&Case) -> T + Send + Sync>;
type Adjust = Box<dyn Fn(&mut Case) + Send + Sync>;
type MakeInputs = Box<dyn Fn(&Case, &mut Draw) -> Inputs + Send + Sync>;
pub(crate) type Call = Box<dyn Fn(&Case, &mut Graph) -> Slot + Send + Sync>;
pub(crate) type Reference = Box<dyn Fn(&Case, &Inputs, &Precision) -> Expected + Send + Sync>;

pub(crate) struct Rule {
    pub text: &'static str,
    pub holds: Of<bool>,
}

/// The methods of [`Definition`] say what each field means.
pub struct Op {
    /// As `ggml_op_desc` gives it. A composite has its function's name, and a chain joins its ops with `+`.
    pub name: &'static str,
    pub(crate) keys: Vec<Key>,
    pub(crate) operands: Vec<&'static str>,
    pub(crate) written: Vec<&'static str>,
    pub weights: Option<&'static str>,
    pub(crate) aliases: Vec<Rule>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) cell_filter: Of<bool>,
    pub(crate) favoured: Of<bool>,
    pub(crate) since: Of<Option<Version>>,
    pub(crate) adjust: Adjust,
    pub(crate) cost: Option<Of<usize>>,
    pub(crate) load: Option<Of<Load>>,
    pub(crate) axes: Vec<Axis>,
    pub(crate) retests: Of<Vec<Case>>,
    pub share: usize,
    pub(crate) always: Vec<&'static str>,
    pub(crate) sweeps: Vec<Vec<String>>,
    pub(crate) grids: Vec<&'static str>,
    pub(crate) fused_at: &'static str,
    /// Whole graphs have none: their nodes are cases of other ops.
    pub(crate) computation: Option<Computation>,
}

/// What makes a case one node: its operands' data, its call of ggml, and its reference.
pub(crate) struct Computation {
    pub inputs: MakeInputs,
    pub call: Call,
    pub reference: Reference,
    pub fit: fn(&mut Case, &Forms),
}

impl Op {
    /// The cases that are in every run.
    pub fn always(&'static self) -> impl Iterator<Item = Case> {
        self.always.iter().map(|keys| self.written(keys))
    }

    /// A case whose keys the op's definition gives.
    pub(crate) fn written(&self, keys: &str) -> Case {
        format!("{}({keys})", self.name).parse().unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.keys.iter().position(|key| key.name == name)
    }

    /// The position of a key that a person wrote.
    pub(crate) fn known_position(&self, name: &str) -> Result<usize, String> {
        self.position(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.keys.iter().map(|key| key.name.as_str()));
            format!("{0} has no key `{name}`{hint}\n`ggml-harness ops {0}` lists its keys", self.name)
        })
    }
}
