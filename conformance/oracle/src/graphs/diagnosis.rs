//! Judges a whole graph, and traces a failure to a node and a cause.
//!
//! The real execution shows only its results. What is judged is one that pauses to read as many nodes as
//! it can while its results keep the real one's bits, so the verdict is about the real execution.
//!
//! The cause is the first thing without which the graph passes: fusion if every node is observed, kept state if each
//! pass has new backends and a new allocator, aliasing if no memory is used twice, and the scheduler if the node's
//! backend runs alone. Otherwise it is the kernel.

use ggml_harness_vocabulary::{Result, Route, Side, Verdict};

use super::agreement::disagreement;
use super::execution::Execution;
use super::lowering::Mode;
use super::nodes::{NodeVerdicts, Wrong, judge_nodes};
use super::script::{Id, Joint, Script};
use super::wording::Wording;
use crate::Execute;
use crate::judge::{Judgement, Judges};

/// How a node fails, and what shows it.
#[derive(Clone, Copy, PartialEq)]
struct Cause(&'static str, &'static str);

const FUSION: Cause = Cause("through fusion or aliasing", "It passes when every node is observed.");
const STATE: Cause = Cause(
    "through state carried between runs",
    "It passes with new backends and a new allocator for each pass.",
);
const ALIASING: Cause = Cause("through aliasing", "It passes when no memory is used twice.");
const SPLIT: Cause = Cause("through the scheduler's split or copies", "It passes on that backend alone.");
const UNTRACED: Cause = Cause("for an unknown cause", "The recording lacks the executions that would tell.");
const KERNEL: Cause = Cause("in its kernel", "Neither fusion nor the reuse of memory explains it.");

pub(crate) fn judge(script: &Script, judges: &Judges, execute: &mut Execute) -> Result<Judgement> {
    let judgement = Diagnosis { script, judges, execute }.judge()?;
    Ok(judges.device.explain(&script.case, judgement))
}

/// The way to run a script that shows what `judge` finds, with its execution and the verdicts on its nodes.
pub(super) fn telling_mode(
    script: &Script,
    judges: &Judges,
    execute: &mut Execute,
) -> Result<(Mode, Execution, NodeVerdicts)> {
    let mut diagnosis = Diagnosis { script, judges, execute };
    let (really, observing) = (Mode::real(script), Mode::observing_all(script));
    let real = diagnosis.execute(&really)?;
    if real.failure.is_some() {
        return Ok((really, real, NodeVerdicts::default()));
    }
    let observed = diagnosis.execute(&observing)?;
    let (mode, execution) = match real.first_difference(&observed) {
        None => (observing, observed.clone()),
        Some(_) => diagnosis.observe_undisturbed(&real, &observing)?,
    };
    let verdicts = diagnosis.nodes(&execution, &observed);
    Ok((mode, execution, verdicts))
}

struct Diagnosis<'a, 'e> {
    script: &'a Script,
    judges: &'a Judges<'a>,
    execute: &'a mut Execute<'e>,
}

impl Diagnosis<'_, '_> {
    fn execute(&mut self, mode: &Mode) -> Result<Execution> {
        Execution::of(self.script, mode, self.execute)
    }

    fn nodes(&self, execution: &Execution, guide: &Execution) -> NodeVerdicts {
        judge_nodes(self.script, self.judges, execution, guide)
    }

    fn judge(&mut self) -> Result<Judgement> {
        let (really, observing) = (Mode::real(self.script), Mode::observing_all(self.script));
        let real = self.execute(&really)?;
        if real.failure.is_some() {
            return self.trace_failure(&real);
        }
        let (again, observed) = (self.execute(&really)?, self.execute(&observing)?);
        if let Some(failed) = [&again, &observed].into_iter().find(|execution| execution.failure.is_some()) {
            return self.trace_failure(failed);
        }
        if let Some(place) = real.first_difference(&again) {
            return self.trace_difference(&observed, place);
        }

        let undisturbed = match real.first_difference(&observed) {
            None => None,
            Some(_) => Some(self.observe_undisturbed(&real, &observing)?),
        };
        let judged = undisturbed.as_ref().map_or(&observed, |(_, execution)| execution);
        let verdicts = self.nodes(judged, &observed);
        if let Some(wrong) = verdicts.wrong {
            let Some((mode, _)) = &undisturbed else {
                return self.trace_wrong(&observed, wrong);
            };
            if let Some(unfused) = self.nodes(&observed, &observed).wrong {
                return self.trace_wrong(&observed, unfused);
            }
            let cause = self.cause_when_unobserved(mode, &observed)?;
            return Ok(self.blame(judged, wrong, cause));
        }
        let whole = |verdict, message: &str, fault: &str| {
            self.with_details(&real, Judgement::new(verdict, message), fault)
        };
        Ok(match (&real.broken, disagreement(self.script, &verdicts), verdicts.modelled) {
            (Some(broken), ..) => whole(Verdict::Error, &broken.message, broken.promise),
            (_, Some(message), _) => whole(Verdict::Wrong, &message, "agreement"),
            (.., Some(known)) if !self.judges.passes_modelled_nodes => self.blame(judged, known, KERNEL),
            _ => {
                let verdict = if verdicts.is_inconclusive { Verdict::Inconclusive } else { Verdict::Pass };
                Judgement { bound_used: verdicts.bound_used, ..whole(verdict, "", "") }
            }
        })
    }

    /// Halves the joints until each part can be observed without changing a result, or is one that cannot.
    fn observe_undisturbed(&mut self, real: &Execution, observing: &Mode) -> Result<(Mode, Execution)> {
        let joints: Vec<Joint> = observing.observed.iter().copied().collect();
        let (mut mode, mut best) = (Mode::real(self.script), real.clone());
        let mut disturbing = vec![joints.as_slice()];
        while let Some(joints) = disturbing.pop() {
            let (left, right) = joints.split_at(joints.len() / 2);
            for half in [left, right].into_iter().filter(|_| joints.len() > 1) {
                let mut wider = mode.clone();
                wider.observed.extend(half);
                let execution = self.execute(&wider)?;
                if execution.failure.is_none() && real.first_difference(&execution).is_none() {
                    (mode, best) = (wider, execution);
                } else {
                    disturbing.push(half);
                }
            }
        }
        Ok((mode, best))
    }

    /// `wrong` is from an execution in which every node was observed.
    fn trace_wrong(&mut self, observed: &Execution, wrong: Wrong) -> Result<Judgement> {
        let cause = self.cause(observed, Some((wrong.pass, wrong.id)))?;
        Ok(self.blame(observed, wrong, cause))
    }

    fn carries_state(&self) -> bool {
        self.script.passes.len() > 1 || self.script.interrupt.is_some()
    }

    /// Takes one possible cause away at a time, until the failure goes with it.
    fn cause(&mut self, observed: &Execution, place: Option<(usize, Id)>) -> Result<Cause> {
        let (script, observing) = (self.script, Mode::observing_all(self.script));
        let is_on_host =
            |(pass, id)| Wording { script, execution: observed }.device(pass, id) != self.judges.device_name;
        let alone = Route::Alone(if place.is_some_and(is_on_host) { Side::Host } else { Side::Device });
        let remedies = [
            (STATE, self.carries_state(), Mode { starts_afresh: true, ..observing.clone() }),
            (ALIASING, true, Mode { keeps_memory: true, ..observing.clone() }),
            (SPLIT, script.route != alone, Mode { keeps_memory: true, route: alone, ..observing }),
        ];
        for (cause, _, mode) in remedies.into_iter().filter(|(_, applies, _)| *applies) {
            let execution = self.execute(&mode)?;
            if execution.is_absent() {
                return Ok(UNTRACED);
            }
            if execution.failure.is_none() && self.nodes(&execution, &execution).wrong.is_none() {
                return Ok(cause);
            }
        }
        Ok(KERNEL)
    }

    /// For a failure in `mode` that observing every node takes away. Pauses also stop a backend
    /// from replaying a graph that it has captured, so fusion is not the only suspect.
    fn cause_when_unobserved(&mut self, mode: &Mode, observed: &Execution) -> Result<Cause> {
        if !self.carries_state() {
            return Ok(FUSION);
        }
        let afresh = Mode { starts_afresh: true, ..mode.clone() };
        let (execution, again) = (self.execute(&afresh)?, self.execute(&afresh)?);
        if execution.is_absent() {
            return Ok(UNTRACED);
        }
        let is_steady = execution.failure.is_none() && execution.first_difference(&again).is_none();
        Ok(if is_steady && self.nodes(&execution, observed).wrong.is_none() { STATE } else { FUSION })
    }

    /// An execution that was skipped, or that died or returned a failure.
    fn trace_failure(&mut self, failed: &Execution) -> Result<Judgement> {
        let failure = failed.failure.clone().expect("the execution failed");
        // Each further hang would cost a whole timeout.
        if failure.verdict.is_skip() || failure.verdict == Verdict::Hang {
            return Ok(self.with_details(failed, failure, ""));
        }
        let observed = self.execute(&Mode::observing_all(self.script))?;
        // A wrong index, say, kills the node that reads it.
        if let Some(wrong) = self.nodes(&observed, &observed).wrong {
            return self.trace_wrong(&observed, wrong);
        }
        let in_flight = observed.passes.iter().enumerate().find(|(_, started)| !started.is_complete);
        let place = in_flight.and_then(|(pass, started)| {
            let mut ids = self.script.passes[pass].nodes().map(|(id, _)| id);
            Some((pass, ids.find(|id| !started.passed.contains(id))?))
        });
        let cause = match observed.failure {
            None => self.cause_when_unobserved(&Mode::real(self.script), &observed)?,
            Some(_) => self.cause(&observed, place)?,
        };
        if let Some((pass, id)) = place {
            return Ok(self.blame(&observed, Wrong { pass, id, judgement: failure }, cause));
        }
        let message = match cause {
            KERNEL => failure.message.clone(),
            Cause(how, evidence) => format!("the graph fails {how}: {}\n{evidence}", failure.message),
        };
        Ok(self.with_details(failed, Judgement { message: message.clone(), ..failure }, &message))
    }

    /// Two real executions differed, first in the result at `place`.
    fn trace_difference(&mut self, observed: &Execution, place: (usize, Id)) -> Result<Judgement> {
        if let Some(wrong) = self.nodes(observed, observed).wrong {
            return self.trace_wrong(observed, wrong);
        }
        let again = self.execute(&Mode::observing_all(self.script))?;
        let ((pass, id), cause) = match observed.first_difference(&again) {
            Some(first) => (first, KERNEL),
            None => (place, self.cause_when_unobserved(&Mode::real(self.script), observed)?),
        };
        let judgement = Judgement::nondeterministic();
        Ok(self.blame(observed, Wrong { pass, id, judgement }, cause))
    }

    fn blame(&self, execution: &Execution, Wrong { pass, id, judgement }: Wrong, cause: Cause) -> Judgement {
        let (wording, Cause(how, evidence)) = (Wording { script: self.script, execution }, cause);
        let (name, near) = (wording.name(pass, id), wording.surroundings(pass, id));
        // Whatever reads spoilt memory is wrong, so only a kernel's fault is told apart by its op.
        let op = if cause == KERNEL { wording.op(pass, id) } else { "" };
        let is_squared = cause == FUSION && wording.squares_unobserved(pass, id);
        let hint = if is_squared { " A fused node is both operands of the next." } else { "" };
        let message = format!("{name} fails {how}: {}\n{evidence}{hint}{near}", judgement.message);
        // A known defect of the node's op explains only a fault in its kernel.
        let defect = judgement.defect.filter(|_| cause == KERNEL);
        self.with_details(execution, Judgement { message, defect, ..judgement }, &format!("{how} {op}"))
    }

    fn with_details(&self, execution: &Execution, judgement: Judgement, fault: &str) -> Judgement {
        let details = Wording { script: self.script, execution }.details(fault.to_owned());
        Judgement { graph: Some(details.into()), ..judgement }
    }
}
