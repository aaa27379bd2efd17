//! Groups failures by signature, and turns attempts into events and recorded answers.

use std::collections::BTreeMap;

use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{CaseVerdict, Event, Finding, KnownAs, Reach, Topic, Verdict};

use super::Run;
use super::rules::Excuse;
use super::seat::Attempt;
use crate::recording::Role;

/// Failures with the same signature are taken to be one fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    pub subject: usize,
    pub op: &'static str,
    verdict: Option<Verdict>,
    excuse: Option<Excuse>,
    detail: String,
}

/// Where a case stands in its op's run. The failure that stands first represents its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Provenance {
    /// The witness of the expectation at this position.
    Witness(usize),
    /// The probe of the cell at this position, with the operand whose layout is varied.
    Probe(usize, Option<(&'static str, usize)>),
    Drawn {
        cost: usize,
        number: u64,
    },
    /// By a definition or by the user.
    Named(usize),
    /// Of the model at this position in the table.
    Model {
        cost: usize,
        position: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub count: u64,
    pub provenance: Provenance,
    pub case: Case,
    pub attempt: Attempt,
    /// The position of the first model that has a case in it.
    pub model: Option<usize>,
}

impl Group {
    /// A known failure is shown by its witness, which is small already. Each try at a hang costs a timeout.
    pub fn needs_triage(&self) -> bool {
        match self.attempt.judgement.verdict {
            _ if self.attempt.excuse.is_some() => false,
            Verdict::Fixed | Verdict::Hang => false,
            Verdict::Dropped => self.attempt.base.is_some(),
            _ => true,
        }
    }
}

/// A new failure on a GPU. Its verdict is not given out until triage shows that its worker was not the cause.
pub(super) struct Held {
    pub case: Case,
    pub provenance: Provenance,
    pub attempt: Attempt,
}

#[derive(Default)]
pub(super) struct Groups {
    /// Triage has begun, so no further verdict is held.
    pub is_closed: bool,
    pub held: BTreeMap<Signature, Vec<Held>>,
    pub by_signature: BTreeMap<Signature, Group>,
    /// By subject and op. A hang that is not new counts only against its own tensor type.
    pub hangs: BTreeMap<(usize, &'static str, Option<&'static str>), u64>,
}

impl Groups {
    pub fn add(
        &mut self,
        subject: usize,
        case: &Case,
        provenance: Provenance,
        attempt: Attempt,
    ) -> Signature {
        let verdict = attempt.judgement.verdict;
        if attempt.own == Verdict::Hang || attempt.base == Some(Verdict::Hang) {
            let only_type = attempt.excuse.map(|_| case.main_type().name());
            *self.hangs.entry((subject, case.op.name, only_type)).or_default() += 1;
        }
        let is_written = attempt.written_defect().is_some();
        let detail = match (verdict, provenance) {
            (Verdict::Fixed, _) if attempt.base.is_none() => case.to_string(),
            (Verdict::Fixed, _) => {
                format!("{:?} {}", attempt.base.filter(|_| !is_written), attempt.own.is_skip())
            }
            _ if is_written => format!("{:?}", attempt.written_defect()),
            (Verdict::Hang, _) => String::new(),
            _ if attempt.judgement.graph.is_some() => attempt.judgement.graph_fault().into_iter().collect(),
            (Verdict::Dropped, Provenance::Drawn { .. }) => format!("drawn {}", attempt.judgement.message),
            (Verdict::Abort | Verdict::Dropped, _) => attempt.judgement.message.clone(),
            (Verdict::LessAccurate, _) => case.main_type().to_string(),
            // Its cell works when dense, so the types are not the cause.
            (_, Provenance::Probe(_, Some((operand, _)))) => operand.to_owned(),
            _ => case.types().map(|ty| format!("{ty} ")).collect(),
        };
        let signature = Signature {
            subject,
            op: case.op.name,
            verdict: Some(verdict).filter(|_| !is_written),
            excuse: attempt.excuse,
            detail,
        };
        let model = if let Provenance::Model { position, .. } = provenance { Some(position) } else { None };
        let new = Group { count: 1, provenance, case: case.clone(), attempt, model };
        let Some(group) = self.by_signature.get_mut(&signature) else {
            self.by_signature.insert(signature.clone(), new);
            return signature;
        };
        let (count, model) = (group.count + 1, group.model.into_iter().chain(model).min());
        if provenance < group.provenance {
            *group = new;
        }
        (group.count, group.model) = (count, model);
        signature
    }
}

impl Run<'_> {
    /// Moves the attempt's answers into the recording, if one is being written.
    pub(super) fn save_answers(
        &self,
        subject: usize,
        case: &Case,
        role: Option<Role>,
        attempt: &mut Attempt,
    ) {
        let variant = (subject > 0).then(|| self.subjects[subject].subject().variant.as_str());
        if let Some(recording) = self.recording {
            recording.add(variant, case, role, std::mem::take(&mut attempt.executions));
        }
    }

    pub(super) fn emit_verdict(&self, subject: usize, case: &Case, attempt: &Attempt) {
        self.emit(Event::Judged(CaseVerdict {
            variant: self.subjects[subject].subject().variant.clone(),
            op: case.op.name,
            tensor_type: case.main_type().name(),
            case: case.to_string(),
            verdict: attempt.judgement.verdict,
            known: attempt.excuse.is_some(),
            sides: attempt.sides(),
            message: attempt.judgement.message.clone(),
            bound_used: attempt.judgement.bound_used,
        }));
        if let Some(details) =
            attempt.judgement.graph.as_ref().filter(|details| !details.facts.ran_on.is_empty())
        {
            self.emit(Event::Graph {
                variant: self.subjects[subject].subject().variant.clone(),
                case: case.to_string(),
                facts: details.facts.clone(),
                listing: details.listing.clone(),
            });
        }
    }

    /// The group's finding before any triage.
    pub(super) fn as_seen(&self, subject: usize, group: &Group) -> Finding {
        Finding { count: group.count, ..self.finding(subject, &group.case, &group.attempt) }
    }

    pub(super) fn finding(&self, subject: usize, case: &Case, attempt: &Attempt) -> Finding {
        let (expectation, reason) = attempt
            .written_defect()
            .map(Excuse::Expectation)
            .or(attempt.excuse)
            .map(|excuse| match excuse {
                Excuse::Expectation(position) => (
                    KnownAs::Expectation(self.runner.rules.expectations[position].id().to_owned()),
                    self.runner.rules.expectations[position].reason(),
                ),
                Excuse::Baseline => (KnownAs::Baseline, "the baseline has this failure"),
                Excuse::Base if attempt.judgement.verdict == Verdict::Fixed => {
                    (KnownAs::Base, "only the base fails")
                }
                Excuse::Base => (KnownAs::Base, "the base fails in the same way"),
            })
            .unzip();
        let shown = attempt.judgement.shown_by.as_ref().unwrap_or(case);
        Finding {
            variant: self.subjects[subject].subject().variant.clone(),
            op: Topic::Op(case.op.name.to_owned()),
            case: shown.to_string(),
            short_case: Some(shown.short_name()),
            verdict: attempt.judgement.verdict,
            known: attempt.excuse.is_some(),
            sides: attempt.sides(),
            unsteady: attempt.is_unsteady,
            original: None,
            count: 1,
            phase: attempt.judgement.phase,
            message: attempt.judgement.message.clone(),
            mismatch: attempt.judgement.mismatch.clone(),
            known_as: expectation,
            reason: reason.map(|reason| reason.trim().to_owned()),
            backtrace: Vec::new(),
            after: Vec::new(),
            node: None,
            reach: attempt.judgement.graph.is_none().then(|| {
                let builders = self.builders.get_or_init(|| self.runner.rules.models.builders());
                builders.of(case).map_or(Reach::Corner, |model| Reach::Builds(model.to_owned()))
            }),
        }
    }
}
