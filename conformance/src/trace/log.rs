//! Counts a trace's verdicts, and groups its failures into faults.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitStatus;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::op::Inputs;
use ggml_harness_oracle::traced::{Decoded, chain_like};
use ggml_harness_vocabulary::{
    CaseVerdict, Event, Finding, KnownAs, Topic, TracedNode, Verdict, Whereabouts,
};

use super::layers::{Layers, layers_of};
use crate::known::Expectations;
use crate::runner::Emit;

/// A longer run is named by its ends.
const MOST_NAMED_NODES: usize = 12;
/// Only the first faults keep their operands, which may be large.
const MOST_KEPT_OPERANDS: usize = 5;

/// The failures of one op and its types on one device, shown by the first node that had one.
pub struct NodeFault {
    pub finding: Finding,
    /// The case that is most like the node.
    pub case: Option<Case>,
    /// A case that computes the node again, and the program's own operands for it.
    pub operands: Option<(Case, Inputs)>,
}

/// One node, or a run of them.
pub(super) struct Place<'g> {
    pub variant: String,
    pub device: &'g str,
    pub graph: u64,
    pub nodes: &'g [TracedNode],
    pub indices: Vec<usize>,
}

impl Place<'_> {
    fn members(&self) -> Vec<&TracedNode> {
        self.indices.iter().map(|index| &self.nodes[*index]).collect()
    }

    fn op(&self) -> String {
        let names: Vec<&str> = self.members().iter().map(|node| &*node.op).collect();
        if (1..=MOST_NAMED_NODES).contains(&names.len()) { names.join("+") } else { "GRAPH".to_owned() }
    }

    /// A run is known by its last node, whose result is the one that is wrong.
    fn whereabouts(&self) -> Whereabouts {
        let (index, mut forms) = (
            self.indices.last().copied().unwrap_or(0),
            Vec::from_iter(self.members().iter().map(|it| it.form())),
        );
        if let left_out @ 1.. = forms.len().saturating_sub(MOST_NAMED_NODES) {
            forms.splice(
                MOST_NAMED_NODES / 2..MOST_NAMED_NODES / 2 + left_out,
                [format!("and {left_out} more")],
            );
        }
        let name = self.nodes.get(index).map_or(String::new(), |node| node.output.name.clone());
        Whereabouts {
            graph: self.graph,
            index,
            name,
            layer: layers_of(self.nodes).nth(index).flatten(),
            forms,
            device: self.device.to_owned(),
            replayed_by: None,
        }
    }
}

pub(super) struct Log<'a> {
    expectations: &'a Expectations,
    emit: &'a mut Emit<'a>,
    graph: u64,
    faults: Vec<NodeFault>,
    /// The position of each fault, by what tells it from the others.
    signatures: BTreeMap<String, usize>,
    /// The faults after which the program said no more.
    endings: BTreeSet<usize>,
    cases: BTreeMap<String, Case>,
    /// By variant and by a sentence about them, the nodes of each op that no reference judged.
    weakly_judged: BTreeMap<(String, String), BTreeMap<String, u64>>,
    has_non_finite: bool,
    layers: Layers,
    /// Events name ops and types with texts that last.
    names: BTreeSet<&'static str>,
}

impl<'a> Log<'a> {
    pub fn new(expectations: &'a Expectations, emit: &'a mut Emit<'a>) -> Self {
        let (graph, faults, signatures, endings, cases, weakly_judged, has_non_finite, names) =
            Default::default();
        Self {
            expectations,
            emit,
            graph,
            faults,
            signatures,
            endings,
            cases,
            weakly_judged,
            has_non_finite,
            layers: Layers::default(),
            names,
        }
    }

    pub fn emit(&mut self, event: Event) {
        (self.emit)(event);
    }

    /// Gives its number.
    pub fn begin_graph(&mut self) -> u64 {
        self.graph += 1;
        self.graph
    }

    fn lasting(&mut self, name: &str) -> &'static str {
        let name = self.names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        self.names.insert(name);
        name
    }

    /// Gives the position of its fault, if it is a failure.
    pub fn add(
        &mut self,
        place: &Place,
        case: Option<Case>,
        judgement: Judgement,
        operands: impl FnOnce() -> Option<(Case, Inputs)>,
    ) -> Option<usize> {
        let (op, verdict, members) = (place.op(), judgement.verdict, place.members());
        let tensors = members.first().into_iter().flat_map(|node| node.operands().chain([&node.output]));
        let types: Vec<&str> = tensors.map(|it| &*it.type_name).collect();
        let name = case.as_ref().map_or(format!("{op}({})", types.join(",")), Case::to_string);
        // Only a defect whose imitation explains the answer is known to do no more harm than that.
        let known = judgement.is_modelled();
        let (lasting_op, tensor_type) = (self.lasting(&op), self.lasting(types.first().unwrap_or(&"f32")));
        self.emit(Event::Judged(CaseVerdict {
            variant: place.variant.clone(),
            op: lasting_op,
            tensor_type,
            case: name.clone(),
            verdict,
            known,
            sides: None,
            message: judgement.message.clone(),
            bound_used: judgement.bound_used,
        }));
        self.layers.add(place, &op, verdict.is_finding() && !known, judgement.deviation.distance);
        if let Some(case) = &case {
            self.cases.entry(name.clone()).or_insert_with(|| case.clone());
        }
        if !verdict.is_finding() {
            let weakness = match verdict {
                Verdict::AgreesWithCpu => "no reference covers them, and they agree with the CPU's results",
                _ => &judgement.message,
            };
            if !weakness.is_empty() {
                let ops = self.weakly_judged.entry((place.variant.clone(), weakness.to_owned())).or_default();
                *ops.entry(op).or_default() += 1;
            }
            return None;
        }

        let defect = judgement.defect.map(|defect| &self.expectations[defect.position]);
        let signature = format!("{} {op} {types:?} {verdict} {:?}", place.variant, defect.map(|it| it.id()));
        let position = *self.signatures.entry(signature).or_insert(self.faults.len());
        if let Some(fault) = self.faults.get_mut(position) {
            fault.finding.count += 1;
            return Some(position);
        }
        let finding = Finding {
            case: name,
            known,
            known_as: defect.map(|it| KnownAs::Expectation(it.id().to_owned())),
            reason: defect.map(|it| it.reason().trim().to_owned()),
            node: Some(place.whereabouts()),
            ..Finding::about(&place.variant, Topic::Op(op), verdict, judgement.message)
        };
        let keeps_operands =
            !known && self.faults.iter().filter(|it| !it.finding.known).count() < MOST_KEPT_OPERANDS;
        self.faults.push(NodeFault { finding, case, operands: keeps_operands.then(operands).flatten() });
        Some(position)
    }

    /// The program said no more once it was asked to compute these nodes.
    pub fn ended_at(&mut self, place: &Place) {
        let (case, how) = match place.members()[..] {
            [only] => (Decoded::new(only).map(|it| it.case()), "it"),
            ref several => (
                chain_like(several),
                "these nodes in one call. Each was right alone, so fusion or aliasing is the cause",
            ),
        };
        let judgement = Judgement::new(Verdict::Crash, format!("the program ended while it computed {how}"));
        let position = self.add(place, case, judgement, || None);
        self.endings.extend(position);
    }

    /// `place` has the first NaN or infinity of its graph.
    pub fn note_non_finite(&mut self, place: &Place, how: &str, spoils_result: bool) {
        if !std::mem::replace(&mut self.has_non_finite, true) {
            let node = place.whereabouts();
            let text = format!("the first NaN or infinity is in {node}, {}: {how}", node.forms.join(", "));
            self.emit(Event::Remark { variant: place.variant.clone(), text });
        }
        if spoils_result && self.faults.iter().all(|fault| fault.finding.known) {
            let message =
                format!("the graph's result has a NaN or an infinity, and this node has the first: {how}");
            self.add(place, None, Judgement::new(Verdict::Wrong, message), || None);
        }
    }

    pub fn finish(mut self, status: ExitStatus) -> (Vec<NodeFault>, Vec<Case>) {
        for ((variant, weakness), ops) in std::mem::take(&mut self.weakly_judged) {
            let counts: Vec<String> = ops.iter().map(|(op, count)| format!("{count} of {op}")).collect();
            self.emit(Event::Remark {
                variant,
                text: format!("of the nodes, {}: {weakness}", counts.join(", ")),
            });
        }
        std::mem::take(&mut self.layers).into_events().for_each(|event| self.emit(event));
        for position in self.endings {
            self.faults[position].finding.message += &format!(" ({status})");
        }
        self.cases.retain(|name, _| name.parse::<Case>().is_ok());
        (self.faults, self.cases.into_values().collect())
    }
}
