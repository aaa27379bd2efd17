//! A graph case as one program with fixed limits, for a reader who has no judge.

use std::rc::Rc;

use ggml_harness_vocabulary::{Program, Result, Slot};

use super::diagnosis::telling_mode;
use super::lowering::lower;
use super::script::Script;
use super::wording::Wording;
use crate::Execute;
use crate::judge::Judges;
use crate::op::Expected;

pub(crate) struct Exhibit {
    pub program: Program,
    /// The first wrong node, or else each result. A node's limits follow from what this device gave it.
    pub checks: Vec<NodeCheck>,
    /// It ended with no result to check.
    pub was_cut_short: bool,
    pub has_wrong_node: bool,
}

pub(crate) struct NodeCheck {
    pub pass: usize,
    pub slot: Slot,
    pub name: String,
    pub expected: Rc<Expected>,
}

pub(crate) fn exhibit(script: &Script, judges: &Judges, execute: &mut Execute) -> Result<Exhibit> {
    let (mode, execution, verdicts) = telling_mode(script, judges, execute)?;
    let (lowered, wording) = (lower(script, &mode), Wording { script, execution: &execution });
    let wrong =
        verdicts.wrong.as_ref().or(verdicts.modelled.as_ref().filter(|_| !judges.passes_modelled_nodes));
    let mut checks = Vec::new();
    for (pass, (judged, nodes)) in verdicts.passes.iter().zip(&lowered.nodes).enumerate() {
        for (&slot, &id) in nodes {
            let is_checked = wrong.is_none_or(|wrong| (wrong.pass, wrong.id) == (pass, id));
            let expected = judged.held_to.get(&id).filter(|_| is_checked).cloned();
            checks.extend(expected.map(|expected| NodeCheck {
                pass,
                slot,
                name: wording.name(pass, id),
                expected,
            }));
        }
    }
    let (was_cut_short, has_wrong_node) = (execution.failure.is_some(), wrong.is_some());
    Ok(Exhibit { program: lowered.program, checks, was_cut_short, has_wrong_node })
}
