//! The file that holds one node of a traced program, with its operands.

use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::{Codebooks, Type};
use ggml_harness_oracle::numbers::{Shape, Tensor};
use ggml_harness_oracle::op::Inputs;
use ggml_harness_vocabulary::{Failure, Result, base64_text, ensure};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// It is in the file, for whoever is about to pass that on.
pub const HOLDS: &str =
    "one node's operands: some of the model's weights, and values computed from the prompt";

#[derive(Serialize, Deserialize)]
pub struct OperandsFile {
    format: u32,
    holds: String,
    case: String,
    operands: Vec<Operand>,
}

#[derive(Serialize, Deserialize)]
struct Operand {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    shape: Shape,
    #[serde(with = "base64_text")]
    bytes: Vec<u8>,
}

impl OperandsFile {
    pub fn text(case: &Case, inputs: &Inputs) -> String {
        let operand = |(name, tensor): (&str, &Tensor)| Operand {
            name: name.to_owned(),
            type_name: tensor.ty.name().to_owned(),
            shape: tensor.shape,
            bytes: tensor.bytes.clone(),
        };
        let operands = inputs.iter().map(operand).collect();
        let file = Self { format: FORMAT, holds: HOLDS.to_owned(), case: case.to_string(), operands };
        serde_json::to_string_pretty(&file).expect("it is plain data") + "\n"
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Versioned { format } = serde_json::from_str(text).map_err(Failure::usage)?;
        ensure!(format == FORMAT, Usage, "it has format {format}, and this program reads format {FORMAT}");
        serde_json::from_str(text).map_err(Failure::usage)
    }

    pub fn case(&self) -> Result<Case> {
        self.case.parse().map_err(Failure::usage)
    }

    /// Fails unless the file has each of the case's operands, with its type and its number of elements.
    pub fn prepare(&self, codebooks: &Codebooks) -> Result<Prepared> {
        let case = self.case()?;
        let drawn = case.drawn_inputs(codebooks).ok_or(Failure::usage("its case is not one plain node"))?;
        let inputs = drawn.iter().try_fold(Inputs::default(), |inputs, (name, like)| {
            let (ty, shape) = (like.ty, like.shape);
            let fits = |it: &&Operand| {
                it.name == name
                    && Type::from_name(&it.type_name) == Some(ty)
                    && it.bytes.len() == like.bytes.len()
            };
            let missing = || Failure::Usage(format!("it has no operand `{name}` of {ty} {shape:?}"));
            let bytes = self.operands.iter().find(fits).ok_or_else(missing)?.bytes.clone();
            Ok::<_, Failure>(inputs.with(name, Tensor::from_bytes(ty, shape, bytes, codebooks)))
        })?;
        Prepared::with_operands(&case, inputs, codebooks).map_err(Failure::Usage)
    }
}
