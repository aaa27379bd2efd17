//! What one execution of a script reported.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::{Note, Output, Result, Verdict};

use super::lowering::{Mode, lower};
use super::script::{Id, Script};
use crate::Execute;
use crate::judge::Judgement;

#[derive(Clone, Default)]
pub(super) struct Execution {
    /// Why it did not reach its end.
    pub failure: Option<Judgement>,
    /// The passes that were started.
    pub passes: Vec<Started>,
    /// The size of each device's compute buffer, as ggml said beforehand.
    pub planned: BTreeMap<String, u64>,
    /// A promise about memory or an abort callback that ggml did not keep.
    pub broken: Option<Broken>,
}

#[derive(Clone, Default)]
pub(super) struct Started {
    pub devices: BTreeMap<Id, String>,
    pub readings: BTreeMap<Id, Output>,
    /// The nodes whose pauses were reached.
    pub passed: BTreeSet<Id>,
    pub is_complete: bool,
}

#[derive(Clone)]
pub(super) struct Broken {
    pub promise: &'static str,
    pub message: String,
}

impl Execution {
    pub fn of(script: &Script, mode: &Mode, execute: &mut Execute) -> Result<Self> {
        let lowered = lower(script, mode);
        let answer = execute(&mode.name(script), &lowered.program)?;
        let failure = Judgement::of_outcome(answer.outcome).err().map(|failure| *failure);
        let mut execution = Self { failure, ..Self::default() };
        // A graph with a pinned node has no estimate, and the others' estimates say nothing of its needs.
        let count = |is_such: fn(&&Note) -> bool| answer.notes.iter().filter(is_such).count();
        let is_estimated = count(|it| matches!(it, Note::Estimated { .. }))
            >= count(|it| matches!(it, Note::Reserved { .. }));
        for note in answer.notes {
            let pass = execution.passes.iter().take_while(|pass| pass.is_complete).count();
            let id_of = |slot| lowered.nodes.get(pass).and_then(|nodes| nodes.get(&slot)).copied();
            match note {
                Note::Estimated { device, bytes } => execution.plan(device, bytes),
                Note::Reserved { device, bytes } if !is_estimated => execution.plan(device, bytes),
                Note::Reserved { device, bytes } => execution.hold_to_plan("reserving", &device, bytes),
                Note::Allocated { device, bytes } => {
                    execution.hold_to_plan(&format!("pass {}", pass + 1), &device, bytes)
                }
                Note::Interrupted { status, further_calls } => {
                    execution.hold_to_stop(pass, status, further_calls)
                }
                Note::Placed { slot, device } => {
                    execution.started(pass).devices.extend(id_of(slot).zip(Some(device)))
                }
                Note::Reading(output) => {
                    execution.started(pass).readings.extend(id_of(output.slot).zip(Some(output)))
                }
                Note::Passed(slot) => execution.started(pass).passed.extend(id_of(slot)),
                Note::Computed => execution.started(pass).is_complete = true,
                Note::Timed { .. } => {}
            }
        }
        execution.passes.truncate(script.passes.len());
        if execution.failure.is_none() && !execution.has_every_result(script) {
            execution.failure =
                Some(Judgement::new(Verdict::Error, "the worker did not return every result"));
        }
        Ok(execution)
    }

    pub fn is_absent(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.verdict == Verdict::Absent)
    }

    fn started(&mut self, pass: usize) -> &mut Started {
        self.passes.resize_with(pass + 1, Started::default);
        &mut self.passes[pass]
    }

    fn plan(&mut self, device: String, bytes: u64) {
        let planned = self.planned.entry(device).or_default();
        *planned = bytes.max(*planned);
    }

    fn hold_to_plan(&mut self, when: &str, device: &str, bytes: u64) {
        if let Some(planned) = self.planned.get(device).filter(|&&planned| bytes > planned) {
            let message = format!(
                "{when} took a compute buffer of {bytes} bytes on {device}, and ggml planned {planned}"
            );
            self.broken.get_or_insert(Broken { promise: "memory", message });
        }
    }

    fn hold_to_stop(&mut self, pass: usize, status: Option<String>, further_calls: u64) {
        let what = match (status, further_calls) {
            (None, 0) => return,
            (Some(status), _) => format!("compute returned {status}"),
            (None, calls) => format!("the computation went on for {calls} more of its calls"),
        };
        let message = format!("in pass {}, the abort callback asked for a stop, and {what}", pass + 1);
        self.broken.get_or_insert(Broken { promise: "abort callback", message });
    }

    fn has_every_result(&self, script: &Script) -> bool {
        self.passes.len() == script.passes.len()
            && script.passes.iter().zip(&self.passes).all(|(pass, started)| {
                pass.nodes().all(|(id, _)| !pass.is_result(id) || started.readings.contains_key(&id))
            })
    }

    /// The first node that both executions read and that has other bits in each, with its pass.
    pub fn first_difference(&self, other: &Self) -> Option<(usize, Id)> {
        self.passes.iter().zip(&other.passes).enumerate().find_map(|(pass, (one, other))| {
            let differs = |(id, reading): &(&Id, &Output)| {
                other.readings.get(id).is_some_and(|it| it.memory != reading.memory)
            };
            one.readings.iter().find(differs).map(|(id, _)| (pass, *id))
        })
    }
}
