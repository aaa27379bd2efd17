//! A case as a program that leaves its graph ready to be timed, and the work that the graph does.

use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::Codebooks;
use ggml_harness_vocabulary::{GraphStep, Program, Route, Side, Step};

pub struct Workload {
    pub(super) program: Program,
    /// Only where arithmetic, and not memory, should set the pace.
    pub flops: Option<u64>,
    /// Of the operands that one computation reads.
    pub bytes: u64,
}

impl Workload {
    pub fn new(case: &Case, codebooks: &Codebooks) -> Result<Self, String> {
        let mut program = match Prepared::new(case, codebooks)? {
            Prepared::Graph(script) => script.program(),
            Prepared::Lone(lone) => unguarded(case, &lone.program),
        };
        program.push(Step::Graph(GraphStep::Hold));
        let size = |step: &Step| {
            let Step::Data { name, bytes, tiling, .. } = step else { return 0 };
            let size = tiling.map_or(bytes.len(), |tiling| tiling.whole.iter().product());
            if (case.op.name, *name) != ("MUL_MAT_ID", "a") {
                return size;
            }
            let experts = case.size("experts");
            size / experts * experts.min(case.size("used") * case.size("n"))
        };
        let bytes = program.steps().iter().map(size).sum::<usize>() as u64;
        Ok(Self { program, flops: flops(case), bytes })
    }
}

/// The same graph without guards: operands stay on the device, and ggml's allocator places the rest.
fn unguarded(case: &Case, guarded: &Program) -> Program {
    let mut program = Program::default();
    let open = GraphStep::Open { route: Route::Alone(Side::Device), threads: case.size("threads") };
    program.push(Step::Graph(open));
    let mut later = Vec::new();
    for step in guarded.steps() {
        match *step {
            Step::Data { slot, name, .. } => {
                program.push(step.clone());
                let is_weight = case.op.weights == Some(name);
                later.push(GraphStep::Reside { slot, side: Side::Device, is_weight });
            }
            Step::Call { .. } | Step::Buffer { .. } => program.push(step.clone()),
            Step::Output(slot) => {
                later.push(GraphStep::Node { slot, pinned: None, pauses: false, is_output: true })
            }
            _ => {}
        }
    }
    for step in later.into_iter().chain([GraphStep::Allocate]) {
        program.push(Step::Graph(step));
    }
    program
}

fn flops(case: &Case) -> Option<u64> {
    let tokens = match case.op.name {
        "MUL_MAT" | "MUL_MAT_ID" => case.size("n"),
        "FLASH_ATTN_EXT" => case.size("queries"),
        _ => return None,
    };
    (tokens > 1).then(|| 2 * case.load().products as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(case: &str) -> (Option<u64>, u64) {
        let workload = Workload::new(&case.parse().unwrap(), &Codebooks::default()).unwrap();
        (workload.flops, workload.bytes)
    }

    #[test]
    fn counts_a_multiply_and_an_add_for_each_term_and_only_the_experts_in_use() {
        assert_eq!(
            work("MUL_MAT(type_a=q4_0,k=64,m=3,n=5)"),
            (Some(2 * 64 * 3 * 5), 2 * 18 * 3 + 64 * 5 * 4)
        );
        assert_eq!(work("MUL_MAT_ID(type_a=f32,k=8,m=3,experts=9,used=2)"), (None, (2 * 8 * 3 + 8 + 2) * 4));
    }
}
