//! A matrix file as it is written. The doc comments here become the JSON schema's descriptions.

use std::num::{NonZeroU32, NonZeroU64};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Archive, Backend, Edit, Feature, Platform};

pub(crate) const FORMAT: u32 = 1;

/// The variants that ggml-harness builds, and the profiles that select them.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a matrix, which starts with `format: 1`")]
#[schemars(title = "ggml-harness matrix")]
pub(crate) struct File {
    /// The version of this format.
    #[schemars(extend("const" = FORMAT))]
    #[expect(dead_code, reason = "it is required here, and checked before the rest is read")]
    format: u32,
    /// Named lists. An axis may list one, and `{name}` in a value is the list joined by `;`.
    #[serde(default)]
    pub target_sets: IndexMap<String, Vec<Scalar>>,
    /// Variants by name. A name holds `{axis}` for each of its axes.
    #[serde(default)]
    pub variants: IndexMap<String, VariantEntry>,
    #[serde(default)]
    pub profiles: IndexMap<String, ProfileDefinition>,
    /// How variants are packaged, by their names.
    #[serde(default)]
    pub archives: IndexMap<String, Archive>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct VariantEntry {
    /// The variant to start from, in this file or built in.
    pub inherits: Option<String>,
    /// One variant is made for each combination. `{axis}` in a value is replaced.
    pub axes: IndexMap<String, Vec<Scalar>>,
    /// Combinations to leave out. An entry may name only some of the axes.
    pub exclude: Vec<IndexMap<String, Scalar>>,
    pub backend: Option<Backend>,
    /// The system to build for. The default is this machine's.
    pub platform: Option<Platform>,
    /// `best`, `native`, or a level such as `haswell` or `i8mm`.
    pub isa: Option<String>,
    /// CUDA architectures or AMD gfx targets, all in one build. An item may name a target set.
    pub targets: Option<Vec<Scalar>>,
    /// Build only for this machine's GPUs, if it has any. Giving `targets` switches it off.
    pub local_targets: Option<bool>,
    /// Changes to a copy of the source, made after the inherited ones.
    pub edits: Vec<Edit>,
    /// Whether it may be packaged although it has edits. The default is false.
    pub package_edits: Option<bool>,
    /// Run on the backend's pinned software device instead of a GPU.
    pub software: Option<bool>,
    /// What a GPU must have for the variant to run, added to the inherited needs.
    pub needs: Vec<Feature>,
    /// Divides the profile's random cases and multiplies the time limit of a case. The default is 1.
    pub slowdown: Option<NonZeroU32>,
    /// CMake cache variables, merged over the inherited ones.
    pub options: IndexMap<String, Scalar>,
    /// C and C++ compiler flags, one an item, added after the inherited ones.
    pub flags: Vec<String>,
    /// The environment at run time, merged over the inherited one.
    pub env: IndexMap<String, Scalar>,
    /// A tool and its arguments, one an item, to run the worker under.
    pub under: Option<Vec<String>>,
    /// A case fails if the worker, its driver or that tool prints this text. Empty text drops an inherited one.
    pub fails_on: Option<String>,
    /// Programs, or headers ending in `.h`, that the build needs, each with the Debian package that has it.
    pub requires: IndexMap<String, String>,
    /// The precision profile that results are judged under. The default is the backend's name.
    pub precision: Option<String>,
    /// Whether a finding fails the run. The default is true.
    pub gates: Option<bool>,
    /// The build must fail with an error that contains this text. Empty text drops an inherited guard.
    pub guard: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProfileDefinition {
    /// Variant names. A `*` at the end matches any rest.
    pub variants: Vec<String>,
    /// A whole number, or `fresh` for a new seed each run. The default is that of the built-in `quick`.
    pub seed: Option<Scalar>,
    /// Random cases per variant. The default is that of the built-in `quick`.
    pub cases: Option<NonZeroU64>,
    /// Also runs the cases whose operands pass 2 GiB, which need 16 GB of memory.
    #[serde(default)]
    pub large: bool,
}

/// Text, a number or a boolean, taken as it is written.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub(crate) struct Scalar(pub String);

/// The JSON schema of a matrix file.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(File).as_value())
}
