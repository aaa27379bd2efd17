//! A node of a graph that a real program built, as ggml holds it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TracedTensor {
    pub id: u64,
    /// The tensor that owns its memory.
    pub root: u64,
    pub buffer: u64,
    /// Of its first element. Only addresses in one buffer can be compared.
    pub address: u64,
    pub name: String,
    pub buffer_type: String,
    pub type_name: String,
    pub block_len: usize,
    pub block_bytes: usize,
    pub shape: [usize; 4],
    pub strides: [usize; 4],
    /// The program reads it once the graph is computed.
    pub is_output: bool,
}

impl TracedTensor {
    /// Its shape, with dimension 0 in blocks.
    pub fn blocks(&self) -> [usize; 4] {
        let [n0, n1, n2, n3] = self.shape;
        [n0 / self.block_len, n1, n2, n3]
    }

    /// The bytes from its first element to its last.
    pub fn span(&self) -> usize {
        let steps = self.blocks().into_iter().zip(self.strides);
        steps.map(|(count, stride)| count.saturating_sub(1) * stride).sum::<usize>() + self.block_bytes
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(|it| Range { start: it.address, end: it.address + it.span() as u64 });
        self.buffer == other.buffer && a.start < b.end && b.start < a.end
    }
}

/// As in `f32[576,8]`.
impl std::fmt::Display for TracedTensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let used = self.shape.iter().rposition(|extent| *extent != 1).map_or(1, |last| last + 1);
        let extents: Vec<String> = self.shape[..used].iter().map(usize::to_string).collect();
        write!(f, "{}[{}]", self.type_name, extents.join(","))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TracedNode {
    /// As `ggml_op_desc` gives it.
    pub op: String,
    /// It is on a branch of the graph that the program did not choose.
    pub is_left_out: bool,
    pub parameters: [i32; 16],
    pub output: TracedTensor,
    pub sources: Vec<Option<TracedTensor>>,
}

impl TracedNode {
    /// It is no view, and has elements.
    pub fn computes(&self) -> bool {
        let is_view = matches!(&*self.op, "NONE" | "VIEW" | "RESHAPE" | "PERMUTE" | "TRANSPOSE");
        // SET_ROWS names all of its destination, however few rows it writes.
        let written = self.operands().next().filter(|_| self.op == "SET_ROWS").unwrap_or(&self.output);
        !is_view && !self.is_left_out && !written.shape.contains(&0)
    }

    /// It calls a function of the program's own.
    pub fn is_custom(&self) -> bool {
        self.op.contains("CUSTOM")
    }

    pub fn operands(&self) -> impl Iterator<Item = &TracedTensor> {
        self.sources.iter().flatten()
    }

    /// Its op with the types and shapes, as in `ADD(f32[576,8], f32[576]) = f32[576,8]`.
    pub fn form(&self) -> String {
        let operands: Vec<String> = self.operands().map(ToString::to_string).collect();
        format!("{}({}) = {}", self.op, operands.join(", "), self.output)
    }
}

/// How far the nodes of one layer of a model were from their references.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LayerErrors {
    /// Nothing for the nodes that are in no layer.
    pub layer: Option<u32>,
    pub nodes: u64,
    /// Those that no known defect excuses.
    pub failed_nodes: u64,
    /// The largest error among the failed nodes, and among the others.
    pub failed: Option<NodeError>,
    pub others: Option<NodeError>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeError {
    pub op: String,
    /// The root mean square of the errors over that of the right values. It is 0 if nothing was measured.
    pub error: f32,
}

/// Where in a traced program a finding first showed. It holds no value of any tensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// The program's graphs are counted from 1. The scheduler gives each device a graph of its own.
    pub graph: u64,
    /// The node's index in that graph.
    pub index: usize,
    pub name: String,
    pub layer: Option<u32>,
    /// Of the node, or of each node of a fused run.
    pub forms: Vec<String>,
    pub device: String,
    /// What `replay` takes to show the fault without the program: a case, or a file of operands.
    pub replayed_by: Option<String>,
}

impl std::fmt::Display for Whereabouts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { graph, index, name, device, .. } = self;
        let layer = self.layer.map_or(String::new(), |layer| format!(" in layer {layer}"));
        write!(f, "`{name}`{layer}, node {index} of graph {graph}, on {device}")
    }
}
