//! What a run has not tested: ops and types that no case exercises, and cells that got no random cases.

use std::collections::BTreeSet;

use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::formats::Type;
use ggml_harness_oracle::generate::{CellState, Support};
use ggml_harness_oracle::op::BUFFERS;
use ggml_harness_oracle::ops;
use ggml_harness_vocabulary::{Event, FORMER_REPACK, Finding, KnownAs, Topic, Verdict};

use super::stages::Stages;
use super::{Excuses, locked};

/// Op codes that compute nothing, call the user's code, stand for a family, or cannot be constructed.
const NOT_COMPUTATIONS: [&str; 13] = [
    "NONE",
    "VIEW",
    "RESHAPE",
    "PERMUTE",
    "TRANSPOSE",
    "SLEEP",
    "MAP_CUSTOM1",
    "MAP_CUSTOM2",
    "MAP_CUSTOM3",
    "CUSTOM",
    "UNARY",
    "GLU",
    "FLASH_ATTN_BACK",
];

/// The computations that have no definition.
pub fn uncovered_ops(subject: &Subject) -> Vec<String> {
    let is_covered =
        |name: &str| NOT_COMPUTATIONS.contains(&name) || ops::all().iter().any(|op| op.name == name);
    subject.ops.iter().filter(|name| !is_covered(name)).cloned().collect()
}

/// The tensor types and extra buffer types that no case uses.
pub fn uncovered_types(subject: &Subject) -> Vec<String> {
    let types = subject.types.iter().filter(|name| Type::from_name(name).is_none());
    let buffers = subject
        .device
        .extra_buffer_types
        .iter()
        .filter(|name| !BUFFERS.contains(&name.as_str()) && *name != FORMER_REPACK);
    types.chain(buffers).cloned().collect()
}

/// The ops that this ggml has and of which no case could be constructed, as after a change of signature.
fn unconstructed_ops(subject: &Subject, support: &Support) -> Vec<String> {
    let has_cell = |name: &str| support.keys().any(|cell| cell.split('(').next() == Some(name));
    let is_lost = |name: &&String| ops::all().iter().any(|op| op.name == *name) && !has_cell(name);
    subject.ops.iter().filter(is_lost).cloned().collect()
}

impl Stages<'_, '_> {
    /// Gives what nothing covers, if the run is of every op. A recording's run has no `support`.
    pub(super) fn report_coverage(
        &self,
        subject: usize,
        support: Option<&Support>,
    ) -> Option<BTreeSet<String>> {
        let (rules, excuses) = (&self.run.subjects[subject], self.run.runner.rules.excuses);
        let (own, variant) = (rules.subject(), &rules.subject().variant);
        let (ops, types) = (uncovered_ops(own), uncovered_types(own));
        self.run.emit(Event::Uncovered { variant: variant.clone(), ops: ops.clone(), types: types.clone() });
        let remark = |text| self.run.remark(subject, text);
        if let Some(version) = rules.baseline.other_version(own).filter(|_| rules.base.is_none()) {
            let use_of_it =
                if *version > own.source.release() { "newer, so it only excuses aborts" } else { "older" };
            remark(format!("the baseline is of ggml {version}, which is {use_of_it}"));
        }
        let failing =
            support.into_iter().flatten().filter(|(_, it)| it.dense == CellState::Fails && !it.is_drawn);
        let left_out: Vec<&str> = failing.filter_map(|(cell, _)| cell.split('(').next()).collect();
        if !left_out.is_empty() && self.suite.cases > 0 {
            let (cells, ops) = (left_out.len(), Vec::from_iter(BTreeSet::from_iter(left_out)).join(", "));
            remark(format!("cells that failed every try got no random cases: {cells}, in {ops}"));
        }
        locked(&self.sparing).remarks(subject).into_iter().for_each(remark);
        let filter = &self.suite.filter;
        for (op, only_type) in self.hanging(subject) {
            let of_type = only_type.map_or(String::new(), |name| format!(" of {name}"));
            remark(format!("{op}{of_type} hung twice, so the rest of its cases were left out"));
        }
        if !filter.speaks_for_its_ops() || self.run.is_cancelled() {
            return None;
        }

        let mut unconstructed = support.map_or(Vec::new(), |support| unconstructed_ops(own, support));
        unconstructed.retain(|op| filter.has_op(op));
        let undefined = [ops, types].concat().into_iter().filter(|_| filter.has_every_op());
        let names: BTreeSet<String> = undefined.chain(unconstructed.clone()).collect();
        for name in &names {
            let why = if unconstructed.contains(name) {
                "none of its cases can be constructed"
            } else {
                "no case exercises it"
            };
            let message = format!("this ggml has {name}, and {why}");
            let known_as = match rules.base.as_ref().map(|base| base.subject()) {
                // Had the base constructed one, its cases would be `dropped`.
                Some(base) => [&base.ops, &base.types, &base.device.extra_buffer_types]
                    .iter()
                    .any(|names| names.contains(name))
                    .then_some(KnownAs::Base),
                None => {
                    let is_listed = rules.failures().is_some_and(|it| it.uncovered.contains(name));
                    (excuses == Excuses::NewBaseline || is_listed).then_some(KnownAs::Baseline)
                }
            };
            let finding = Finding::about(variant, Topic::Op(name.clone()), Verdict::Uncovered, message);
            self.run.emit(Event::Finding(Finding { known: known_as.is_some(), known_as, ..finding }.into()));
        }
        filter.has_every_op().then_some(names)
    }
}
