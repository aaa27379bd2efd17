//! Puts a graph into words: its nodes, where each ran, and which one failed.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::GraphFacts;

use super::execution::Execution;
use super::script::{Id, Kind, Pass, Script};
use crate::case::runs_of;

/// A message shows a graph whole up to this many nodes.
const MOST_SHOWN: usize = 8;

/// What a graph's judgement says beyond an op's.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphDetails {
    pub facts: GraphFacts,
    /// Every node, with where it ran.
    pub listing: String,
    /// Failures that agree in this are taken to be one fault.
    pub fault: String,
}

pub(super) struct Wording<'a> {
    pub script: &'a Script,
    pub execution: &'a Execution,
}

impl Wording<'_> {
    pub fn details(&self, fault: String) -> GraphDetails {
        let mut facts = GraphFacts { compute_bytes: self.execution.planned.clone(), ran_on: Vec::new() };
        let (mut listing, mut last) = (String::new(), String::new());
        for (index, pass) in self.script.passes.iter().enumerate().take(self.execution.passes.len()) {
            let mut numbers: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
            for (id, node) in pass.nodes() {
                numbers.entry(self.device(index, id)).or_default().push(node.number);
            }
            let parts =
                numbers.into_iter().map(|(device, numbers)| format!("{device}: {}", runs_of(numbers)));
            facts.ran_on.push(parts.collect::<Vec<_>>().join("; "));

            let lines: String = pass.nodes().map(|(id, _)| format!("\n  {}", self.line(index, id))).collect();
            listing += &format!("pass {}:{}\n", index + 1, if lines == last { " the same" } else { &lines });
            last = lines;
        }
        GraphDetails { facts, listing, fault }
    }

    pub fn device(&self, pass: usize, id: Id) -> &str {
        let started = self.execution.passes.get(pass);
        started.and_then(|started| started.devices.get(&id)).map_or("no device", String::as_str)
    }

    pub fn op(&self, pass: usize, id: Id) -> &'static str {
        self.script.passes[pass].node(id).map_or("", |node| node.case.op.name)
    }

    /// As in `in pass 2 of 3, node 7 on CPU (MUL)`.
    pub fn name(&self, pass: usize, id: Id) -> String {
        let when = match self.script.passes.len() {
            1 => String::new(),
            count => format!("in pass {} of {count}, ", pass + 1),
        };
        let number = self.script.passes[pass].node(id).map_or(0, |node| node.number);
        format!("{when}node {number} on {} ({})", self.device(pass, id), self.op(pass, id))
    }

    /// Whether the node, or an unobserved one that leads to it, has one unobserved node as both operands.
    pub fn squares_unobserved(&self, index: usize, id: Id) -> bool {
        let pass = &self.script.passes[index];
        let is_read = |id: &Id| {
            self.execution.passes.get(index).is_some_and(|execution| execution.readings.contains_key(id))
        };
        let operands = pass.node(id).into_iter().flat_map(|node| &node.operands);
        let writers = operands.filter_map(|&(_, operand)| pass.writer(operand, id));
        let unobserved: Vec<Id> = writers.filter(|writer| !is_read(writer)).collect();
        matches!(unobserved[..], [a, b] if a == b)
            || unobserved.into_iter().any(|writer| self.squares_unobserved(index, writer))
    }

    /// The node and those that it reads, or all of a small graph.
    pub fn surroundings(&self, index: usize, id: Id) -> String {
        let pass = &self.script.passes[index];
        let operands = pass.node(id).into_iter().flat_map(|node| &node.operands);
        let near: Vec<Id> =
            operands.filter_map(|&(_, operand)| pass.writer(operand, id)).chain([id]).collect();
        let is_small = pass.nodes().count() <= MOST_SHOWN;
        let shown = pass.nodes().filter(|(other, _)| is_small || near.contains(other));
        let mark = |other| if other == id { '>' } else { ' ' };
        shown.map(|(other, _)| format!("\n{} {}", mark(other), self.line(index, other))).collect()
    }

    fn line(&self, index: usize, id: Id) -> String {
        let pass = &self.script.passes[index];
        let Some(node) = pass.node(id) else { return String::new() };
        let operands: Vec<String> =
            node.operands.iter().map(|&(_, operand)| self.operand(pass, operand, id)).collect();
        let (value, role) = (&pass[id], if node.is_output { ", an output" } else { "" });
        let (number, op, device) = (node.number, node.case.op.name, self.device(index, id));
        format!(
            "node {number} = {op}({}): {} {:?} on {device}{role}",
            operands.join(", "),
            value.ty,
            value.shape
        )
    }

    fn operand(&self, pass: &Pass, id: Id, reader: Id) -> String {
        let root = pass[id].root;
        let owner = match (pass.writer(id, reader).and_then(|writer| pass.node(writer)), &pass[root].kind) {
            (Some(writer), _) => format!("node {}", writer.number),
            (None, Kind::Resident(index)) => self.script.residents[*index].name.clone(),
            (None, Kind::Input(name)) => (*name).to_owned(),
            _ => "new memory".to_owned(),
        };
        if matches!(pass[id].kind, Kind::View { .. }) { format!("a view of {owner}") } else { owner }
    }
}
