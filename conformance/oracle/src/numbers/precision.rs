//! What a backend may lose. A profile is data, fixed before the run.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ggml_harness_vocabulary::{suggest, yaml};
use serde::Deserialize;

use crate::defect::Imitation;

static PROFILES: LazyLock<BTreeMap<String, Precision>> = LazyLock::new(|| {
    yaml::parse("precision.yaml", include_str!("../../precision.yaml"))
        .unwrap_or_else(|error| panic!("{error}"))
});

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Precision {
    pub ulps: Ulps,
    /// The absolute error of sine and cosine.
    pub sin_cos_absolute: f64,
    /// The relative error with which a large angle may be brought into one turn.
    #[serde(default)]
    pub angle_reduction: f64,
    /// `expm1`, `log1p`, `tanh` and `erf` may be formed by a subtraction that cancels near zero.
    pub cancels_near_zero: bool,
    /// GELU and GELU_QUICK may be looked up in a table with f16 inputs and outputs.
    pub gelu_table: bool,
    /// NORM's variance may be the mean of the squares less the square of the mean.
    #[serde(default)]
    pub one_pass_variance: bool,
    /// A pool's average may scale each term before it is added.
    #[serde(default)]
    pub scales_each_term: bool,
    pub attention: Attention,
    #[serde(default)]
    pub products: Products,
    /// The first that takes a matrix product stands in for `products`.
    #[serde(default)]
    pub product_paths: Vec<KernelPath>,
    /// SSM_SCAN with one rate for each head may use tensor cores above this many tokens.
    pub scans_by_products_above: Option<usize>,
    #[serde(skip)]
    imitation: Option<Imitation>,
}

/// The error of each primitive, in units in the last place of an f32.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ulps {
    pub divide: f64,
    pub sqrt: f64,
    pub exp: f64,
    /// Added for each unit of the argument's magnitude.
    pub exp_growth: f64,
    pub log: f64,
    pub pow: f64,
    pub tanh: f64,
    pub erf: f64,
    pub sin_cos: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attention {
    /// With an f16 V and no F32 hint, the weighted sum may be kept in f16.
    pub f16_accumulator: bool,
    /// Q, K, V and the weights may be f16 whatever their types, and so may the logits with no F32 hint.
    #[serde(default)]
    pub f16_staging: bool,
}

/// What a matrix product or a convolution may lose, beyond giving activations the weights' float type.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Products {
    pub activations: Activations,
    /// Both operands may be converted to any of these, whatever their types.
    pub staging: Vec<Staging>,
    pub f16_accumulator: F16Accumulator,
    /// Sums may be cut instead of rounded, as tensor cores do.
    pub truncates: bool,
    /// Beside weights of these types, 64 activations may share one 8-bit scale.
    pub one_scale_for_64: Vec<String>,
    /// The scale of a group of these weights may be applied by an integer division.
    pub integer_division: Vec<String>,
    /// The scale and the offset of these weights may meet those of the activations in f16.
    pub f16_scale_products: Vec<String>,
}

/// The matrix products for which a backend's source leaves only some kernels, and what those may lose.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelPath {
    pub ops: Vec<String>,
    /// Conditions on the case's keys, as in an expectation.
    pub when: Vec<String>,
    /// Of one matrix.
    pub most_weight_bytes: Option<usize>,
    pub products: Products,
}

/// What activations may become when they meet quantised weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activations {
    #[default]
    Float,
    /// Q8_K beside blocks of 256, else Q8_1 beside an offset, else Q8_0.
    ByWeightType,
    /// Always Q8_1, whose f16 sum may also take away the bias of unsigned codes.
    Q8_1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staging {
    F16,
    Bf16,
    Tf32,
}

/// When sums may be kept in f16, unless a hint asks for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum F16Accumulator {
    #[default]
    Never,
    F16Weights,
    Always,
}

impl Precision {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        PROFILES.get(name).ok_or_else(|| {
            format!(
                "there is no precision profile `{name}`{}",
                suggest::hint(name, PROFILES.keys().map(String::as_str))
            )
        })
    }

    /// Whether the reference is asked to imitate this known defect.
    ///
    /// No verdict is reached that way. It shows that a failure is that defect and nothing more.
    pub fn imitates(&self, imitation: Imitation) -> bool {
        self.imitation == Some(imitation)
    }

    pub(crate) fn imitating(&self, imitation: Imitation) -> Self {
        Self { imitation: Some(imitation), ..self.clone() }
    }
}
