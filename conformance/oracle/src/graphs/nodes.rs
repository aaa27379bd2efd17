//! Judges an execution's nodes in order, each on the backend's own inputs to it.
//!
//! A node that cannot be read takes its reference's value. Its reader's bound then grows by twice as far as the
//! reader's reference moves when that value is put at the ends of its own bound. A node that falls back to the CPU is
//! held to the CPU's precision.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use ggml_harness_vocabulary::{Output, Verdict};

use super::contents::{Contents, zeros};
use super::execution::{Execution, Started};
use super::likely;
use super::script::{GraphNode, Id, Kind, Pass, Script, Value};
use crate::formats::Codebooks;
use crate::judge::{Judgement, Judges, Node, Operand, compare, read};
use crate::numbers::Tensor;
use crate::op::Expected;

#[derive(Default)]
pub(super) struct NodeVerdicts {
    pub wrong: Option<Wrong>,
    /// The first node that is wrong by a modelled defect. The nodes after it are still judged.
    pub modelled: Option<Wrong>,
    pub is_inconclusive: bool,
    pub bound_used: f64,
    pub passes: Vec<JudgedPass>,
}

#[derive(Clone)]
pub(super) struct Wrong {
    pub pass: usize,
    pub id: Id,
    pub judgement: Judgement,
}

#[derive(Default)]
pub(super) struct JudgedPass {
    /// The sum of the squares of its nodes' relative bounds.
    pub variance: f64,
    /// A block's result, then its choices of experts, unless one of those is not known.
    pub rows: Option<Vec<Tensor>>,
    /// What its results were held to, and its first wrong node.
    pub held_to: BTreeMap<Id, Rc<Expected>>,
}

/// By the owner of the memory. Nothing where not even a bound is known.
type Memory<'a> = BTreeMap<Id, Option<Contents<'a>>>;

/// `guide` is an execution in which every node was read. It suggests the answer of an op that has no
/// one value.
pub(super) fn judge_nodes(
    script: &Script,
    judges: &Judges,
    execution: &Execution,
    guide: &Execution,
) -> NodeVerdicts {
    let (mut verdicts, codebooks) = (NodeVerdicts::default(), judges.device.codebooks);
    let mut residents: Vec<Cow<Tensor>> =
        script.residents.iter().map(|it| Cow::Borrowed(&it.tensor)).collect();
    for (index, (pass, started)) in script.passes.iter().zip(&execution.passes).enumerate() {
        verdicts.passes.push(JudgedPass::default());
        let memory = memory_at_start(pass, &residents, codebooks);
        let mut walk = Walk { judges, pass, started, memory, likely: BTreeMap::new() };
        for (id, node) in pass.nodes() {
            let suggestion = guide.passes.get(index).and_then(|guide| guide.readings.get(&id));
            let contents = walk.node(&mut verdicts, id, node, suggestion);
            if verdicts.wrong.is_some() {
                return verdicts;
            }
            walk.memory.insert(pass[id].root, contents);
        }
        let rows = pass.rows.iter().flat_map(|rows| [&rows.result].into_iter().chain(&rows.choices));
        verdicts.passes[index].rows = rows.map(|&id| Some(walk.operand(id)?.tensor)).collect();
        for root in pass.nodes().map(|(id, _)| pass[id].root) {
            if let (Kind::Resident(state), Some(Some(contents))) = (&pass[root].kind, walk.memory.get(&root))
            {
                residents[*state] = Cow::Owned(contents.tensor.clone().into_owned());
            }
        }
    }
    verdicts
}

fn memory_at_start<'a>(pass: &'a Pass, residents: &[Cow<'a, Tensor>], codebooks: &Codebooks) -> Memory<'a> {
    let start = |(index, value): (usize, &Value)| {
        let tensor = match value.kind {
            Kind::Resident(resident) => residents[resident].clone(),
            Kind::Input(_) => Cow::Borrowed(&pass.inputs[&Id(index)]),
            Kind::Scratch => Cow::Owned(zeros(value.ty, value.shape, codebooks)),
            _ => return None,
        };
        Some((Id(index), Some(Contents::exactly(tensor))))
    };
    pass.values.iter().enumerate().filter_map(start).collect()
}

/// The way through one pass.
struct Walk<'a> {
    judges: &'a Judges<'a>,
    pass: &'a Pass,
    started: &'a Started,
    memory: Memory<'a>,
    /// For the nodes that were not read, their values on the paths that they most likely took.
    likely: BTreeMap<Id, Contents<'a>>,
}

impl Walk<'_> {
    fn operand(&self, id: Id) -> Option<Operand> {
        let contents = self.memory[&self.pass[id].root].as_ref()?;
        Some(contents.seen_as(&self.pass[id], self.judges.device.codebooks))
    }

    /// The node on its likely operands, if any of those differs from what is known of it.
    fn likely_node(&self, in_graph: &GraphNode) -> Option<Node> {
        let likely = |id: Id| self.likely.get(&self.pass[id].root);
        in_graph.operands.iter().find_map(|&(_, id)| likely(id))?;
        let operand = |&(name, id): &(&'static str, Id)| {
            let seen = likely(id).map(|it| it.seen_as(&self.pass[id], self.judges.device.codebooks));
            Some((name, seen.or_else(|| self.operand(id))?))
        };
        let operands = in_graph.operands.iter().map(operand).collect::<Option<_>>()?;
        Some(Node::with_operands(in_graph.case.clone(), in_graph.computation(), operands))
    }

    /// Judges a node if it was read, and gives what is known of it.
    fn node(
        &mut self,
        verdicts: &mut NodeVerdicts,
        id: Id,
        in_graph: &GraphNode,
        suggestion: Option<&Output>,
    ) -> Option<Contents<'static>> {
        let (index, form) = (verdicts.passes.len() - 1, (self.pass[id].ty, self.pass[id].shape));
        let is_on_device = self.started.devices.get(&id).is_some_and(|name| name == self.judges.device_name);
        let judges = self.judges;
        let judge = if is_on_device { &judges.device } else { &judges.host };
        let read = |output| read(output, form, None, judge.codebooks);
        let exactly = |tensor| Contents::exactly(Cow::Owned(tensor));
        let reading = self.started.readings.get(&id).map(read);

        let operands = in_graph.operands.iter().map(|&(name, id)| Some((name, self.operand(id)?)));
        let node = operands
            .collect::<Option<_>>()
            .map(|operands| Node::with_operands(in_graph.case.clone(), in_graph.computation(), operands));
        let likely_node = self.likely_node(in_graph);
        self.likely.remove(&self.pass[id].root);
        let Some(node) = node.filter(Node::is_in_contract) else {
            verdicts.is_inconclusive = true;
            let unreadable = |judgement| verdicts.wrong = Some(Wrong { pass: index, id, judgement });
            return reading?.map(exactly).map_err(|judgement| *judgement).map_err(unreadable).ok();
        };
        let expected = node.expected(judge.precision);
        assert_eq!((expected.ty, expected.shape), form, "of {}", node.case);
        let Some(reading) = reading else {
            verdicts.passes[index].variance += relative_variance(&expected);
            if !expected.values.is_empty() {
                // The guide's answer shows which path the node takes.
                let on_path = suggestion.and_then(|it| read(it).ok()).and_then(|got| {
                    likely::proof(likely_node.as_ref().unwrap_or(&node), judge.precision, &got)
                });
                let likely = on_path.map(|it| it.1).or_else(|| Some(likely_node?.reference(judge.precision)));
                let contents = likely.and_then(|it| Contents::within(&it, judge.codebooks));
                self.likely.extend(contents.map(|it| (self.pass[id].root, it)));
                return Contents::within(&expected, judge.codebooks);
            }
            let suggested = read(suggestion?).ok();
            return suggested.filter(|it| compare(it, &expected).verdict == Verdict::Pass).map(exactly);
        };

        let (mut judgement, expected) = judge.node(&node, std::slice::from_ref(&reading));
        if let (Verdict::Inconclusive, Ok(got)) = (judgement.verdict, &reading) {
            let on_path = likely::proof(likely_node.as_ref().unwrap_or(&node), judge.precision, got);
            let proof = on_path
                .map(|it| it.0)
                .or_else(|| Some(compare(got, &likely_node?.reference(judge.precision))));
            judgement = proof.filter(|it| it.verdict == Verdict::Pass).unwrap_or(judgement);
        }
        let is_unproven = judgement.defect.is_some_and(|defect| !defect.is_proven);
        verdicts.is_inconclusive |= judgement.verdict == Verdict::Inconclusive || is_unproven;
        verdicts.bound_used = verdicts.bound_used.max(judgement.bound_used);
        verdicts.passes[index].variance += relative_variance(&expected);
        if judgement.verdict.is_finding() || self.pass.is_result(id) {
            verdicts.passes[index].held_to.insert(id, expected);
        }
        if judgement.verdict.is_finding() {
            let first = if judgement.is_modelled() { &mut verdicts.modelled } else { &mut verdicts.wrong };
            first.get_or_insert(Wrong { pass: index, id, judgement });
        }
        reading.ok().map(exactly)
    }
}

/// The square of a node's bound as a share of its values, over the elements that it does not merely copy.
fn relative_variance(expected: &Expected) -> f64 {
    let computed = expected.values.iter().filter(|value| value.error > 0.0);
    let (noise, signal) = computed
        .fold((0.0, 0.0), |(noise, signal), it| (noise + it.error.powi(2), signal + it.value.powi(2)));
    let stored = if expected.ty.is_float() { expected.ty.unit_roundoff() } else { 0.0 };
    stored.powi(2) + if signal > 0.0 { noise / signal } else { 0.0 }
}
