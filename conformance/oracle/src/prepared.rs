//! A case with its data, ready to be executed and judged on any number of subjects.

use std::borrow::Cow;

use ggml_harness_vocabulary::{Answer, Program, Result};

use crate::case::Case;
use crate::formats::Codebooks;
use crate::graphs::{self, Script};
use crate::judge::{Judgement, Judges};
use crate::lone::LoneNode;
use crate::op::{Draw, Inputs};

/// Executes one of a case's programs. The text names the program among those of its case, and is
/// empty for the one that a real application would run.
pub type Execute<'a> = dyn FnMut(&str, &Program) -> Result<Answer> + 'a;

pub enum Prepared {
    Lone(LoneNode),
    Graph(Script),
}

impl Case {
    /// Nothing for a whole graph, or for a case whose operands repeat.
    pub fn drawn_inputs(&self, codebooks: &Codebooks) -> Option<Inputs> {
        let computation = self.op.computation.as_ref().filter(|_| !self.is_tiled())?;
        Some((computation.inputs)(self, &mut Draw::new(self.int("seed") as u64, codebooks)))
    }
}

impl Prepared {
    /// Fails if a layout would split a quantised block, or its gaps are too large.
    pub fn new(case: &Case, codebooks: &Codebooks) -> Result<Self, String> {
        Ok(match &case.op.computation {
            Some(computation) => Self::Lone(LoneNode::new(case, computation, codebooks)?),
            None => Self::Graph(Script::new(case, codebooks)),
        })
    }

    /// The case's node on given operands, which have the forms of [`Case::drawn_inputs`].
    pub fn with_operands(case: &Case, inputs: Inputs, codebooks: &Codebooks) -> Result<Self, String> {
        LoneNode::with_operands(case, inputs, codebooks).map(Self::Lone)
    }

    pub fn case(&self) -> &Case {
        match self {
            Self::Lone(lone) => &lone.node.case,
            Self::Graph(script) => &script.case,
        }
    }

    /// The program that a real application would run.
    pub fn program(&self) -> Cow<'_, Program> {
        match self {
            Self::Lone(lone) => Cow::Borrowed(&lone.program),
            Self::Graph(script) => Cow::Owned(script.program()),
        }
    }

    /// Fails only if `execute` does.
    pub fn judge(&self, judges: &Judges, execute: &mut Execute) -> Result<Judgement> {
        match self {
            Self::Lone(lone) => lone.judge(&judges.device, execute),
            Self::Graph(script) => graphs::judge(script, judges, execute),
        }
    }
}
