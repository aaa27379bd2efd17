//! A program: the steps that an executor is asked to carry out.

use serde::{Deserialize, Serialize};

use crate::Tiling;

/// The name of the buffer type `CPU_REPACK` until June 2025, on x86 too.
pub const FORMER_REPACK: &str = "CPU_AARCH64";

/// The result of a call, numbered in the order of the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(pub usize);

#[derive(Clone, Debug, PartialEq, derive_more::From)]
pub enum Arg {
    #[from(Slot, Option<Slot>)]
    Tensor(Option<Slot>),
    #[from(i64, bool)]
    Integer(i64),
    /// An integer that older trees do not take, with the value that they imply.
    Implied(i64),
    #[from]
    Real(f32),
    /// An `int[4]`.
    Ints([i64; 4]),
    /// An `int64_t[4]`.
    Longs([i64; 4]),
    /// An enumerator by name, since ggml renumbers them.
    #[from(&'static str)]
    Constant(std::borrow::Cow<'static, str>),
}

impl Arg {
    /// For a parameter that ggml added, before which it behaved as with `implied`.
    pub fn added(value: usize, implied: usize) -> Self {
        if value == implied { Self::Implied(value as i64) } else { value.into() }
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::Integer(value as i64)
    }
}

/// The one function that a program may call and `ggml.h` lacks, and the C that defines it.
pub const GRADIENT: &str = "harness_gradient";
pub const GRADIENT_SOURCE: &str = include_str!("gradient.c");

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Calls a public function of `ggml.h`. A leading context argument is implied.
    Call {
        function: String,
        args: Vec<Arg>,
    },
    /// Gives all the bytes of a tensor that owns its memory.
    Data {
        slot: Slot,
        name: &'static str,
        bytes: Vec<u8>,
        /// With one, `bytes` is a tile of whole rows.
        tiling: Option<Tiling>,
    },
    /// Replaces the data of `target`, from a row on, by what `ggml_quantize_chunk` makes of `source`'s.
    Quantise {
        target: Slot,
        source: Slot,
        importance: Option<Slot>,
        first_row: usize,
    },
    /// Puts a weight in one of the device's extra buffer types.
    Buffer {
        slot: Slot,
        buffer_type: &'static str,
    },
    /// Puts a node in the memory of one of its sources, as ggml's graph allocator may.
    Alias {
        slot: Slot,
        source: Slot,
    },
    /// Adds a node to the graph, and asks for its bytes.
    Output(Slot),
    Run {
        threads: usize,
    },
    Exit,
    Graph(GraphStep),
}

impl Step {
    pub fn data(slot: Slot, name: &'static str, bytes: Vec<u8>) -> Self {
        Self::Data { slot, name, bytes, tiling: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// The whole seconds that one core may need for it. Each of them gets a further timeout.
    pub heavy_seconds: u32,
    steps: Vec<Step>,
    calls: usize,
}

impl Program {
    pub fn call(&mut self, function: impl Into<String>, args: Vec<Arg>) -> Slot {
        self.push(Step::Call { function: function.into(), args });
        Slot(self.calls - 1)
    }

    pub fn push(&mut self, step: Step) {
        self.calls += usize::from(matches!(step, Step::Call { .. }));
        if let Step::Graph(GraphStep::Begin { lasting_slots }) = step {
            self.calls = lasting_slots;
        }
        self.steps.push(step);
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The program without its implied arguments, and with former names. Nothing if that changes nothing.
    pub fn for_older_tree(&self) -> Option<Self> {
        let older = |step: &Step| match step {
            Step::Call { function, args } => {
                let kept: Vec<Arg> =
                    args.iter().filter(|it| !matches!(it, Arg::Implied(_))).cloned().collect();
                (kept.len() < args.len()).then(|| Step::Call { function: function.clone(), args: kept })
            }
            Step::Buffer { slot, buffer_type } if *buffer_type == "CPU_REPACK" => {
                Some(Step::Buffer { slot: *slot, buffer_type: FORMER_REPACK })
            }
            _ => None,
        };
        self.steps.iter().find_map(older)?;
        let steps = self.steps.iter().map(|step| older(step).unwrap_or_else(|| step.clone())).collect();
        Some(Self { steps, ..*self })
    }

    /// The bytes that the program puts in `of`, unless they are tiled.
    pub fn data(&self, of: Slot) -> Option<&[u8]> {
        self.steps.iter().find_map(|step| match step {
            Step::Data { slot, bytes, tiling: None, .. } if *slot == of => Some(bytes.as_slice()),
            _ => None,
        })
    }
}

/// Where a tensor lives, or a node runs, under the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The worker's device. If that is the CPU, a second CPU backend with memory of its own.
    Device,
    Host,
}

/// What gives a graph its memory and computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// ggml's graph allocator, and one backend, which takes every tensor.
    Alone(Side),
    /// With `pipelined`, the scheduler takes turns among several copies of each input.
    Scheduler { pipelined: bool },
}

/// The steps that run graphs as a real program does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphStep {
    /// Opens fresh backends. Tensors that reside stay.
    Open {
        route: Route,
        threads: usize,
    },
    /// Gives a tensor memory for the rest of the program, and fills it with its data.
    Reside {
        slot: Slot,
        side: Side,
        is_weight: bool,
    },
    /// Starts a graph, and forgets all but the first slots.
    Begin {
        lasting_slots: usize,
    },
    /// Adds a node. With `pauses` the computation stops after it. It is read at the end if it
    /// `is_output`, and otherwise in its pause.
    Node {
        slot: Slot,
        pinned: Option<Side>,
        pauses: bool,
        is_output: bool,
    },
    /// This and the next two use up the graph, since the scheduler rewrites it.
    Estimate,
    Reserve,
    Allocate,
    /// Sets the inputs of the allocated graph and computes it.
    Compute,
    /// The same, with an abort callback that asks for a stop at this call. Nothing is read.
    Interrupt {
        at_call: usize,
    },
    /// Keeps the worker to one of its cores, counted round and round.
    Pin {
        turn: usize,
    },
    /// Ends a program and keeps its allocated graph, until a program comes that is not one `Time`.
    Hold,
    /// Computes the graph that is held so many times, and times each.
    Time {
        count: usize,
    },
    /// Times copies between two buffers of 128 MiB, in parts of this size.
    Copy {
        bytes: usize,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_tree_gets_no_argument_that_it_implies_and_every_other() {
        let calling = |args| {
            let mut program = Program::default();
            program.call("ggml_scan", args);
            program
        };
        let older = calling(vec![Arg::Integer(1), Arg::added(1, 1)]).for_older_tree().unwrap();
        assert_eq!(older.steps(), calling(vec![Arg::Integer(1)]).steps());
        assert!(calling(vec![Arg::added(2, 1)]).for_older_tree().is_none());
    }
}
