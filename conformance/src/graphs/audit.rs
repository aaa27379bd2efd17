//! Judges a run's nodes in order, each by its op's reference and the backend's own inputs to it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ggml_harness_vocabulary::answer::Output;
use ggml_harness_vocabulary::verdict::Verdict;

use super::run::{Run, Started};
use super::script::{Id, Kind, Node, Pass, Script, Value};
use super::values::{Known, Operands, zeros};
use crate::formats::Codebooks;
use crate::judge::{Judgement, compare};
use crate::known::Expectation;
use crate::numbers::{Precision, Tensor};
use crate::op::Expected;

/// What the nodes on one device are held to.
pub(crate) struct Standard<'a> {
    pub precision: &'a Precision,
    /// Those that the references model are the ops' own findings, and do not stop an audit.
    pub defects: Vec<&'a Expectation>,
}

pub(super) struct Auditor<'a> {
    pub script: &'a Script,
    pub codebooks: &'a Codebooks,
    pub standard_of: &'a dyn Fn(&str) -> &'a Standard<'a>,
}

#[derive(Default)]
pub(super) struct Audit {
    pub wrong: Option<Wrong>,
    /// The first node that is wrong in a known way.
    pub excused: Option<Wrong>,
    pub is_inconclusive: bool,
    pub bound_used: f64,
    pub passes: Vec<Audited>,
}

#[derive(Clone)]
pub(super) struct Wrong {
    pub pass: usize,
    pub id: Id,
    pub judgement: Judgement,
}

#[derive(Default)]
pub(super) struct Audited {
    /// The sum of the squares of its nodes' relative bounds.
    pub variance: f64,
    /// A block's result, then its choices of experts, unless one of those is not known.
    pub rows: Option<Vec<Tensor>>,
}

/// By the owner of the memory. Nothing where not even a bound is known.
type Memory<'a> = BTreeMap<Id, Option<Known<'a>>>;

impl<'a> Auditor<'a> {
    /// `guide` is a run in which every node was read. It suggests the answer of an op that has no one value.
    pub fn audit(&self, run: &Run, guide: &Run) -> Audit {
        let mut audit = Audit::default();
        let mut residents: Vec<Cow<Tensor>> =
            self.script.residents.iter().map(|it| Cow::Borrowed(&it.tensor)).collect();
        for (index, (pass, started)) in self.script.passes.iter().zip(&run.passes).enumerate() {
            audit.passes.push(Audited::default());
            let mut memory = self.memory_at_start(pass, &residents);
            for (id, node) in pass.nodes() {
                let suggestion = guide.passes.get(index).and_then(|guide| guide.readings.get(&id));
                let known = self.node(&mut audit, (pass, started), (id, node), &memory, suggestion);
                if audit.wrong.is_some() {
                    return audit;
                }
                memory.insert(pass[id].root, known);
            }
            let rows = pass.rows.iter().flat_map(|rows| [&rows.result].into_iter().chain(&rows.choices));
            audit.passes[index].rows =
                rows.map(|&id| Some(self.seen(pass, &memory, id)?.tensor.into_owned())).collect();
            for (id, _) in pass.nodes() {
                if let (Kind::Resident(state), Some(Some(known))) =
                    (&pass[pass[id].root].kind, memory.get(&pass[id].root))
                {
                    residents[*state] = Cow::Owned(known.tensor.clone().into_owned());
                }
            }
        }
        audit
    }

    fn memory_at_start(&self, pass: &'a Pass, residents: &[Cow<'a, Tensor>]) -> Memory<'a> {
        let start = |(index, value): (usize, &Value)| {
            let tensor = match value.kind {
                Kind::Resident(resident) => residents[resident].clone(),
                Kind::Input(_) => Cow::Borrowed(&pass.inputs[&Id(index)]),
                Kind::Scratch => Cow::Owned(zeros(value.ty, value.shape, self.codebooks)),
                _ => return None,
            };
            Some((Id(index), Some(Known::exactly(tensor))))
        };
        pass.values.iter().enumerate().filter_map(start).collect()
    }

    fn seen(&self, pass: &Pass, memory: &Memory, id: Id) -> Option<Known<'static>> {
        Some(memory[&pass[id].root].as_ref()?.seen_as(&pass[id], self.codebooks))
    }

    fn decode(&self, value: &Value, reading: &Output) -> Result<Tensor, Box<Judgement>> {
        let Value { ty, shape, .. } = *value;
        if reading.type_name == ty.name()
            && reading.shape == shape
            && reading.memory.len() == ty.row_bytes(shape.iter().product())
        {
            return Ok(Tensor::from_bytes(ty, shape, reading.memory.clone(), self.codebooks));
        }
        let message = format!("it is {} {:?}, not a dense {ty} {shape:?}", reading.type_name, reading.shape);
        Err(Judgement::new(Verdict::Wrong, message).into())
    }

    /// Judges a node if it was read, and gives what is known of it.
    fn node(
        &self,
        audit: &mut Audit,
        (pass, started): (&Pass, &Started),
        (id, node): (Id, &Node),
        memory: &Memory,
        suggestion: Option<&Output>,
    ) -> Option<Known<'static>> {
        let index = audit.passes.len() - 1;
        let got = match started.readings.get(&id).map(|reading| self.decode(&pass[id], reading)).transpose() {
            Ok(got) => got,
            Err(judgement) => {
                audit.wrong = Some(Wrong { pass: index, id, judgement: *judgement });
                return None;
            }
        };
        let operands = node.operands.iter().map(|&(name, id)| Some((name, self.seen(pass, memory, id)?)));
        let Some(operands) =
            operands.collect::<Option<_>>().map(Operands::new).filter(Operands::are_in_contract)
        else {
            audit.is_inconclusive = true;
            return got.map(|got| Known::exactly(Cow::Owned(got)));
        };
        let standard = (self.standard_of)(started.devices.get(&id).map_or("", String::as_str));
        let mut expected = operands.expected(node, standard.precision);
        assert_eq!((expected.ty, expected.shape), (pass[id].ty, pass[id].shape), "of {}", node.case);
        let Some(got) = got else {
            audit.passes[index].variance += relative_variance(&expected);
            let suggested = || self.decode(&pass[id], suggestion?).ok();
            return match expected.values.is_empty() {
                false => Known::within(&expected, self.codebooks),
                true => suggested()
                    .filter(|it| compare(it, &expected).verdict == Verdict::Pass)
                    .map(|it| Known::exactly(Cow::Owned(it))),
            };
        };

        let mut judgement = compare(&got, &expected);
        if judgement.verdict.is_finding() && expected.values.is_empty() && !operands.are_exact() {
            // A close call that the unread operand's rounding may have decided.
            judgement = Judgement::new(Verdict::Inconclusive, "");
        }
        if judgement.verdict.is_finding() {
            let conceded = standard.defects.iter().filter(|defect| defect.describes(&node.case, &judgement));
            let mut conceded = conceded
                .filter_map(|defect| defect.concession())
                .map(|concession| operands.expected(node, &standard.precision.conceding(concession)));
            let wrong = Wrong { pass: index, id, judgement: judgement.clone() };
            match conceded.find(|conceded| !compare(&got, conceded).verdict.is_finding()) {
                Some(conceded) => (_, expected) = (audit.excused.get_or_insert(wrong), conceded),
                None => audit.wrong = Some(wrong),
            }
        }
        audit.is_inconclusive |= judgement.verdict == Verdict::Inconclusive;
        audit.bound_used = audit.bound_used.max(judgement.bound_used);
        audit.passes[index].variance += relative_variance(&expected);
        Some(Known::exactly(Cow::Owned(got)))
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
