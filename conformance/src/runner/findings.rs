//! Groups failures by signature, and turns trials into events.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::events::{CaseVerdict, Event};
use ggml_harness_vocabulary::finding::{Finding, KnownAs, Topic};
use ggml_harness_vocabulary::verdict::Verdict;

use super::Context;
use super::lane::{Cover, Trial};
use crate::case::{Case, Value};

const BASELINE_REASON: &str = "supports_op accepts it, and the kernel asserts";

/// Failures with the same signature are taken to be one fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    pub subject: usize,
    pub op: &'static str,
    verdict: Option<Verdict>,
    cover: Option<Cover>,
    detail: String,
}

/// Where a case stands in its op's run. The failure that stands first represents its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// The witness of the expectation at this position.
    Witness(usize),
    /// A cell's witness, with the operand whose layout is varied.
    Cell(usize, Option<(&'static str, usize)>),
    Drawn {
        cost: usize,
        number: u64,
    },
    /// By a record or by the user.
    Named(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub count: u64,
    pub origin: Origin,
    pub case: Case,
    pub trial: Trial,
}

#[derive(Default)]
pub(super) struct Groups(pub BTreeMap<Signature, Group>);

impl Groups {
    pub fn add(&mut self, subject: usize, case: &Case, origin: Origin, trial: Trial) {
        let verdict = trial.judgement.verdict;
        let is_written = matches!(trial.cover, Some(Cover::Expectation(_)));
        let detail = match (verdict, origin) {
            (Verdict::Fixed, _) => case.to_string(),
            _ if is_written => String::new(),
            (Verdict::Hang, _) => String::new(),
            _ if trial.judgement.graph.is_some() => trial.judgement.graph_fault().into_iter().collect(),
            (Verdict::Abort | Verdict::Dropped, _) => trial.judgement.message.clone(),
            // Its cell works when dense, so the types are not the cause.
            (_, Origin::Cell(_, Some((operand, _)))) => operand.to_owned(),
            _ => types(case),
        };
        let signature = Signature {
            subject,
            op: case.op.name,
            verdict: Some(verdict).filter(|_| !is_written),
            cover: trial.cover,
            detail,
        };
        let new = Group { count: 1, origin, case: case.clone(), trial };
        match self.0.get_mut(&signature) {
            Some(group) if origin < group.origin => *group = Group { count: group.count + 1, ..new },
            Some(group) => group.count += 1,
            None => drop(self.0.insert(signature, new)),
        }
    }

    pub fn hangs(&self, subject: usize, op: &'static str) -> u64 {
        let signature =
            Signature { subject, op, verdict: Some(Verdict::Hang), cover: None, detail: String::new() };
        self.0.get(&signature).map_or(0, |group| group.count)
    }
}

fn types(case: &Case) -> String {
    let types = case.entries().filter(|(_, value)| matches!(value, Value::Type(_)));
    types.map(|(_, value)| format!("{value} ")).collect()
}

impl Context<'_> {
    pub(super) fn emit_judged(&self, subject: usize, case: &Case, trial: &Trial) {
        self.emit(Event::Judged(CaseVerdict {
            variant: self.subjects[subject].subject.variant.clone(),
            op: case.op.name,
            tensor_type: case.main_type().name(),
            case: case.to_string(),
            verdict: trial.judgement.verdict,
            known: trial.cover.is_some(),
            message: trial.judgement.message.clone(),
            bound_used: trial.judgement.bound_used,
        }));
        if let Some(account) =
            trial.judgement.graph.as_ref().filter(|account| !account.record.ran_on.is_empty())
        {
            self.emit(Event::Graph {
                variant: self.subjects[subject].subject.variant.clone(),
                case: case.to_string(),
                record: account.record.clone(),
                listing: account.listing.clone(),
            });
        }
    }

    pub(super) fn finding(&self, subject: usize, case: &Case, trial: &Trial) -> Finding {
        let judged = &self.subjects[subject];
        let (expectation, reason) = trial
            .cover
            .map(|cover| match cover {
                Cover::Expectation(position) => (
                    KnownAs::Expectation(judged.expectations[position].id().to_owned()),
                    judged.expectations[position].reason(),
                ),
                Cover::Baseline => (KnownAs::Baseline, BASELINE_REASON),
            })
            .unzip();
        Finding {
            variant: judged.subject.variant.clone(),
            op: Topic::Op(case.op.name.to_owned()),
            case: case.to_string(),
            verdict: trial.judgement.verdict,
            known: trial.cover.is_some(),
            original: None,
            count: 1,
            phase: trial.judgement.phase,
            message: trial.judgement.message.clone(),
            mismatch: trial.judgement.mismatch.clone(),
            known_as: expectation,
            reason: reason.map(|reason| reason.trim().to_owned()),
            after: Vec::new(),
        }
    }
}
