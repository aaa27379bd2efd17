//! Computes one node, and judges it on the operands that it had.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ggml_harness_backends::cpu;
use ggml_harness_backends::trace::Lost;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::traced::{
    Decoded, Held, NodeJudgement, Region, TracedValues, agrees_with_host, type_of,
};
use ggml_harness_vocabulary::Verdict;

use super::memory;
use super::walk::Walk;

/// What a fused run needs to know of one of its nodes.
#[derive(Default)]
pub(super) struct Stepped {
    pub is_wrong: bool,
    /// How far each element of its output may be off. Empty if that is not known.
    pub bounds: Vec<f32>,
}

impl Walk<'_, '_> {
    /// `run` holds the node and no other that computes. A node that is judged again does not count.
    pub fn step(
        &mut self,
        index: usize,
        run: Range<usize>,
        counts: bool,
        wants_bounds: bool,
    ) -> Result<Stepped, Lost> {
        let (node, place) = (&self.flow.nodes[index], self.place(run.clone()));
        let Some(decoded) = Decoded::new(node) else {
            let (judgement, bounds) = self.step_without_reference(index, run)?;
            let is_wrong = judgement.verdict.is_finding();
            if counts {
                self.log().add(&place, None, judgement, || None);
            }
            return Ok(Stepped { is_wrong, bounds });
        };
        let operands = self.read_operands(&decoded)?;
        let changed = operands
            .as_ref()
            .ok()
            .filter(|_| counts)
            .and_then(|(node, held)| self.changed_operand(node, held));
        self.compute(run)?;
        self.checksums.remove(&node.output.root);
        let (mut values, mut judged) = (None, None);
        let judgement = match operands {
            Err(unjudged) => *unjudged,
            Ok((node, operands)) => {
                let output = memory::read(self.channel, &node.output)?;
                values = output.map(|output| TracedValues { node, operands, output });
                // A reference may meet operands that its own cases never have.
                let judge = AssertUnwindSafe(|| values.as_ref()?.judge(&self.device.judge, wants_bounds));
                judged = catch_unwind(judge).ok().flatten();
                let no_fit =
                    || Judgement::new(Verdict::Uncovered, "the op's reference does not fit this node");
                judged.as_ref().map_or_else(no_fit, described)
            }
        };
        if let Some(TracedValues { node, output, .. }) =
            values.as_ref().filter(|it| it.node.output.is_dense())
        {
            self.checksums.insert(node.output.tensor.root, (index, crc32fast::hash(&output.bytes)));
        }
        if let Some(operand) = judged.as_ref().and_then(|it| it.non_finite).filter(|_| counts) {
            self.meet_non_finite(
                index,
                operand.and_then(|name| decoded.operands.iter().find(|it| it.0 == name)),
            );
        }
        let is_wrong = judgement.verdict.is_finding() && !judgement.is_modelled();
        if counts {
            let operands = || values.as_ref()?.to_replay(judged.as_ref()?, self.device.judge.codebooks);
            self.log().add(&place, Some(decoded.case()), changed.unwrap_or(judgement), operands);
        }
        Ok(Stepped { is_wrong, bounds: judged.map(|it| it.bounds).unwrap_or_default() })
    }

    /// Gives the node as it is judged, with its operands. The inner error is its verdict if it cannot be.
    #[expect(clippy::type_complexity, reason = "it has one caller")]
    fn read_operands(
        &mut self,
        decoded: &Decoded,
    ) -> Result<Result<(Decoded, Vec<Held>), Box<Judgement>>, Lost> {
        let unjudged = |verdict, why: String| Ok(Err(Judgement::new(verdict, why).into()));
        if decoded.has_window_out_of_range() {
            return unjudged(Verdict::Inconclusive, "a window lies outside the input".to_owned());
        }
        let (mut node, mut ids) = (decoded.clone(), None);
        if let Some(given) = decoded.indices().map(|it| memory::read(self.channel, it)).transpose()?.flatten()
        {
            let Some((narrowed, renumbered)) = decoded.narrowed(&given) else {
                return unjudged(
                    Verdict::Inconclusive,
                    "an index is out of range, or a row is written twice".to_owned(),
                );
            };
            (node, ids) = (narrowed, Some(renumbered));
        }
        if TracedValues::bytes_to_judge(&node) > cpu::memory_bytes() / 2 {
            return unjudged(
                Verdict::Uncovered,
                "judging it needs over half of this machine's memory".to_owned(),
            );
        }
        let mut operands = Vec::new();
        for (name, region) in &node.operands {
            let held = match ids.take_if(|_| *name == "ids") {
                None => memory::read(self.channel, region)?,
                renumbered => renumbered,
            };
            let Some(held) = held else {
                let (tensor, buffer_type) = (&region.tensor, &region.tensor.buffer_type);
                return unjudged(
                    Verdict::Uncovered,
                    format!("its operand {tensor} in {buffer_type} cannot be read or decoded"),
                );
            };
            operands.push(held);
        }
        Ok(Ok((node, operands)))
    }

    /// A node is right on whatever operands it gets, so damage between two nodes shows only here.
    fn changed_operand(&self, node: &Decoded, held: &[Held]) -> Option<Judgement> {
        // Indices have been renumbered.
        let mut as_read = node.operands.iter().zip(held).filter(|((name, _), _)| *name != "ids");
        as_read.find_map(|((_, region), held)| {
            let &(index, checksum) = self.checksums.get(&region.tensor.root)?;
            let (tensor, made) = (&region.tensor, &self.flow.nodes[index].output);
            let is_all_of_it = (tensor.address, tensor.span()) == (made.address, made.span()) && region.is_dense();
            (is_all_of_it && crc32fast::hash(&held.bytes) != checksum).then(|| {
                let message = format!(
                    "its operand `{}` has changed since node {index} wrote it: a node in between wrote outside its \
                     output, or two tensors that are both in use were given the same memory",
                    made.name
                );
                Judgement::new(Verdict::OutOfBounds, message)
            })
        })
    }

    fn meet_non_finite(&mut self, index: usize, operand: Option<&(&str, Region)>) {
        let how = operand
            .map_or("it makes one from finite operands".to_owned(), |(_, Region { tensor, .. })| {
                format!("its operand `{}` has one already", tensor.name)
            });
        self.non_finite.insert(index, how);
    }

    fn step_without_reference(
        &mut self,
        index: usize,
        run: Range<usize>,
    ) -> Result<(Judgement, Vec<f32>), Lost> {
        let node = &self.flow.nodes[index];
        let (region, is_the_programs_own) = (Region::from(&node.output), node.is_custom());
        let has_yardstick = !self.device.is_cpu && !is_the_programs_own;
        let on_host = if has_yardstick { self.channel.compute_on_host(&node.output)? } else { None };
        self.compute(run)?;
        self.checksums.remove(&node.output.root);
        if let Some(bytes) = on_host
            && let Some(host) = memory::hold(
                self.channel,
                &region,
                region.gather(std::slice::from_ref(&(0..bytes.len())), vec![bytes]),
            )?
            && let Some(got) = memory::read(self.channel, &region)?
        {
            let (mut judgement, bounds) = agrees_with_host(node, &got, &host, self.device.judge.codebooks);
            if let Some(mismatch) = judgement.mismatch.take() {
                let extent = extent(&judgement, mismatch.wrong_elements);
                judgement.message =
                    format!("no reference covers it, and it is far from the CPU's result{extent}");
            }
            return Ok((judgement, bounds));
        }
        let judgement = match type_of(&node.output) {
            _ if is_the_programs_own => Judgement::new(
                Verdict::Absent,
                "they call the program's own functions, so their graphs ran only node by node",
            ),
            _ if node.operands().any(|it| it.shape.contains(&0)) => {
                Judgement::new(Verdict::Inconclusive, "an operand has no elements")
            }
            None => {
                Judgement::new(Verdict::Inconclusive, "nothing says how closely a new type must quantise")
            }
            Some(_) => {
                Judgement::new(Verdict::Uncovered, "no reference covers it, and no other backend computes it")
            }
        };
        Ok((judgement, Vec::new()))
    }
}

/// The judgement without any of the program's values, which are private.
fn described(judged: &NodeJudgement) -> Judgement {
    let mut judgement = judged.judgement.clone();
    if judgement.mismatch.is_some() {
        judgement.message =
            format!("it is wrong on its own operands{}", extent(&judgement, judged.wrong_elements));
    }
    Judgement { mismatch: None, ..judgement }
}

/// The end of a sentence that says how wrong a result is.
pub(super) fn extent(judgement: &Judgement, wrong_elements: usize) -> String {
    let (distance, non_finite) = (judgement.deviation.distance, judgement.deviation.non_finite);
    let size = match non_finite {
        0 if distance > 0.0 => format!(", and the error is {distance:.1e} of the root mean square"),
        0 => String::new(),
        _ => ", with NaN or infinity".to_owned(),
    };
    format!(": {wrong_elements} of its elements fail{size}")
}
