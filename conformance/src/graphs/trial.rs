//! Tries a script on a worker, and traces a failure to a node and a cause.
//!
//! The real run shows only its results. What is judged is a run that pauses to read as many nodes as
//! it can while its results keep the real run's bits, so the verdict is about the real run.

use ggml_harness_backends::worker::Worker;
use ggml_harness_vocabulary::program::{Route, Side};
use ggml_harness_vocabulary::verdict::Verdict;

use super::account::Narrator;
use super::agreement::disagreement;
use super::audit::{Audit, Auditor, Standard, Wrong};
use super::lowering::Manner;
use super::run::Run;
use super::script::{Id, Joint, Script};
use crate::formats::Codebooks;
use crate::judge::Judgement;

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
const KERNEL: Cause = Cause("in its kernel", "Neither fusion nor the reuse of memory explains it.");

pub(crate) struct Examiner<'a> {
    pub script: &'a Script,
    pub codebooks: &'a Codebooks,
    pub worker: &'a mut Worker,
    /// The name of the subject's device, and what its nodes are held to.
    pub device: (&'a str, &'a Standard<'a>),
    /// What the nodes that fall back to the CPU are held to.
    pub host: &'a Standard<'a>,
    /// Whether a node's known defect is excused.
    pub excuses: bool,
}

pub(crate) struct Tried {
    pub judgement: Judgement,
    /// It fails only by a defect that an op's reference models.
    pub is_modelled: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the run was cancelled")]
struct Cancelled;

impl Examiner<'_> {
    /// Nothing if the whole run is cancelled.
    pub fn examine(&mut self) -> anyhow::Result<Option<Tried>> {
        match self.try_script() {
            Err(error) if error.is::<Cancelled>() => Ok(None),
            other => other.map(Some),
        }
    }

    fn run(&mut self, manner: &Manner) -> anyhow::Result<Run> {
        Ok(Run::of(self.script, manner, self.worker)?.ok_or(Cancelled)?)
    }

    fn audit(&self, run: &Run, guide: &Run) -> Audit {
        let ((name, device), host) = (self.device, self.host);
        let standard_of = |placed: &str| if placed == name { device } else { host };
        Auditor { script: self.script, codebooks: self.codebooks, standard_of: &standard_of }
            .audit(run, guide)
    }

    fn try_script(&mut self) -> anyhow::Result<Tried> {
        let tried = |judgement| Tried { judgement, is_modelled: false };
        let (really, observing) = (Manner::real(self.script), Manner::observing_all(self.script));
        let real = self.run(&really)?;
        if real.failure.is_some() {
            return self.trace_failure(&real).map(tried);
        }
        let (again, observed) = (self.run(&really)?, self.run(&observing)?);
        if let Some(failed) = [&again, &observed].into_iter().find(|run| run.failure.is_some()) {
            return self.trace_failure(failed).map(tried);
        }
        if let Some(place) = real.first_difference(&again) {
            return self.trace_difference(&observed, place).map(tried);
        }

        let undisturbed = match real.first_difference(&observed) {
            None => None,
            Some(_) => Some(self.observe_undisturbed(&real, &observing)?),
        };
        let judged = undisturbed.as_ref().map_or(&observed, |(_, run)| run);
        let audit = self.audit(judged, &observed);
        if let Some(wrong) = audit.wrong {
            let Some((manner, _)) = &undisturbed else {
                return self.trace_wrong(&observed, wrong).map(tried);
            };
            if let Some(unfused) = self.audit(&observed, &observed).wrong {
                return self.trace_wrong(&observed, unfused).map(tried);
            }
            let cause = self.cause_when_unobserved(manner, &observed)?;
            return Ok(tried(self.blame(judged, wrong, cause)));
        }
        let whole = |verdict, message: &str, fault: &str| {
            self.with_account(&real, Judgement::new(verdict, message), fault)
        };
        Ok(match (&real.broken, disagreement(self.script, &audit), audit.excused) {
            (Some(broken), ..) => tried(whole(Verdict::Error, &broken.message, broken.promise)),
            (_, Some(message), _) => tried(whole(Verdict::Wrong, &message, "agreement")),
            (.., Some(known)) if !self.excuses => {
                Tried { judgement: self.blame(judged, known, KERNEL), is_modelled: true }
            }
            _ => {
                let verdict = if audit.is_inconclusive { Verdict::Inconclusive } else { Verdict::Pass };
                tried(Judgement { bound_used: audit.bound_used, ..whole(verdict, "", "") })
            }
        })
    }

    /// Halves the joints until each part can be observed without changing a result, or is one that cannot.
    fn observe_undisturbed(&mut self, real: &Run, observing: &Manner) -> anyhow::Result<(Manner, Run)> {
        let joints: Vec<Joint> = observing.observed.iter().copied().collect();
        let (mut manner, mut best) = (Manner::real(self.script), real.clone());
        let mut disturbing = vec![joints.as_slice()];
        while let Some(joints) = disturbing.pop() {
            let (left, right) = joints.split_at(joints.len() / 2);
            for half in [left, right].into_iter().filter(|_| joints.len() > 1) {
                let mut wider = manner.clone();
                wider.observed.extend(half);
                let run = self.run(&wider)?;
                if run.failure.is_none() && real.first_difference(&run).is_none() {
                    (manner, best) = (wider, run);
                } else {
                    disturbing.push(half);
                }
            }
        }
        Ok((manner, best))
    }

    /// `wrong` is from a run in which every node was observed.
    fn trace_wrong(&mut self, observed: &Run, wrong: Wrong) -> anyhow::Result<Judgement> {
        let cause = self.cause(observed, Some((wrong.pass, wrong.id)))?;
        Ok(self.blame(observed, wrong, cause))
    }

    fn carries_state(&self) -> bool {
        self.script.passes.len() > 1 || self.script.interrupt.is_some()
    }

    /// Takes one possible cause away at a time, until the failure goes with it.
    fn cause(&mut self, observed: &Run, place: Option<(usize, Id)>) -> anyhow::Result<Cause> {
        let (script, observing) = (self.script, Manner::observing_all(self.script));
        let is_on_host = |(pass, id)| Narrator { script, run: observed }.device(pass, id) != self.device.0;
        let alone = Route::Alone(if place.is_some_and(is_on_host) { Side::Host } else { Side::Device });
        let remedies = [
            (STATE, self.carries_state(), Manner { starts_afresh: true, ..observing.clone() }),
            (ALIASING, true, Manner { keeps_memory: true, ..observing.clone() }),
            (SPLIT, script.route != alone, Manner { keeps_memory: true, route: alone, ..observing }),
        ];
        for (cause, _, manner) in remedies.into_iter().filter(|(_, applies, _)| *applies) {
            let run = self.run(&manner)?;
            if run.failure.is_none() && self.audit(&run, &run).wrong.is_none() {
                return Ok(cause);
            }
        }
        Ok(KERNEL)
    }

    /// For a failure in `manner` that observing every node takes away. Pauses also stop a backend
    /// from replaying a graph that it has captured, so fusion is not the only suspect.
    fn cause_when_unobserved(&mut self, manner: &Manner, observed: &Run) -> anyhow::Result<Cause> {
        if !self.carries_state() {
            return Ok(FUSION);
        }
        let afresh = Manner { starts_afresh: true, ..manner.clone() };
        let (run, again) = (self.run(&afresh)?, self.run(&afresh)?);
        let is_steady = run.failure.is_none() && run.first_difference(&again).is_none();
        Ok(if is_steady && self.audit(&run, observed).wrong.is_none() { STATE } else { FUSION })
    }

    /// A run that was skipped, or that died or returned a failure.
    fn trace_failure(&mut self, failed: &Run) -> anyhow::Result<Judgement> {
        let failure = failed.failure.clone().expect("the run failed");
        // Each further hang would cost a whole timeout.
        if failure.verdict.is_skip() || failure.verdict == Verdict::Hang {
            return Ok(self.with_account(failed, failure, ""));
        }
        let observed = self.run(&Manner::observing_all(self.script))?;
        // A wrong index, say, kills the node that reads it.
        if let Some(wrong) = self.audit(&observed, &observed).wrong {
            return self.trace_wrong(&observed, wrong);
        }
        let in_flight = observed.passes.iter().enumerate().find(|(_, started)| !started.is_complete);
        let place = in_flight.and_then(|(pass, started)| {
            let mut ids = self.script.passes[pass].nodes().map(|(id, _)| id);
            Some((pass, ids.find(|id| !started.passed.contains(id))?))
        });
        let cause = match observed.failure {
            None => self.cause_when_unobserved(&Manner::real(self.script), &observed)?,
            Some(_) => self.cause(&observed, place)?,
        };
        if let Some((pass, id)) = place {
            return Ok(self.blame(&observed, Wrong { pass, id, judgement: failure }, cause));
        }
        let message = match cause {
            KERNEL => failure.message.clone(),
            Cause(how, evidence) => format!("the graph fails {how}: {}\n{evidence}", failure.message),
        };
        Ok(self.with_account(failed, Judgement { message: message.clone(), ..failure }, &message))
    }

    /// Two real runs differed, first in the result at `place`.
    fn trace_difference(&mut self, observed: &Run, place: (usize, Id)) -> anyhow::Result<Judgement> {
        if let Some(wrong) = self.audit(observed, observed).wrong {
            return self.trace_wrong(observed, wrong);
        }
        let again = self.run(&Manner::observing_all(self.script))?;
        let ((pass, id), cause) = match observed.first_difference(&again) {
            Some(first) => (first, KERNEL),
            None => (place, self.cause_when_unobserved(&Manner::real(self.script), observed)?),
        };
        let judgement =
            Judgement::new(Verdict::Nondeterministic, "two runs on the same inputs gave different bits");
        Ok(self.blame(observed, Wrong { pass, id, judgement }, cause))
    }

    fn blame(&self, run: &Run, Wrong { pass, id, judgement }: Wrong, cause: Cause) -> Judgement {
        let (narrator, Cause(how, evidence)) = (Narrator { script: self.script, run }, cause);
        let (name, near) = (narrator.name(pass, id), narrator.surroundings(pass, id));
        // Whatever reads spoilt memory is wrong, so only a kernel's fault is told apart by its op.
        let op = if cause == KERNEL { narrator.op(pass, id) } else { "" };
        let is_squared = cause == FUSION && narrator.squares_unobserved(pass, id);
        let hint = if is_squared { " A fused node is both operands of the next." } else { "" };
        let message = format!("{name} fails {how}: {}\n{evidence}{hint}{near}", judgement.message);
        self.with_account(run, Judgement { message, ..judgement }, &format!("{how} {op}"))
    }

    fn with_account(&self, run: &Run, judgement: Judgement, fault: &str) -> Judgement {
        let account = Narrator { script: self.script, run }.account(fault.to_owned());
        Judgement { graph: Some(account.into()), ..judgement }
    }
}
