//! The steps that run graphs as a real program does, and what the worker says about them.

use super::{Output, Slot};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionStep {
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
    Graph {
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

impl SessionStep {
    pub(super) fn encode(self, frame: &mut Vec<u8>) {
        let (tag, bytes, number) = match self {
            Self::Open { route, threads } => {
                let route = match route {
                    Route::Alone(side) => side as u8,
                    Route::Scheduler { pipelined } => 2 + u8::from(pipelined),
                };
                (32, vec![route], Some(threads))
            }
            Self::Reside { slot, side, is_weight } => (33, vec![side as u8, is_weight.into()], Some(slot.0)),
            Self::Graph { lasting_slots } => (34, Vec::new(), Some(lasting_slots)),
            Self::Node { slot, pinned, pauses, is_output } => {
                (35, vec![pinned.map_or(2, |side| side as u8), pauses.into(), is_output.into()], Some(slot.0))
            }
            Self::Estimate => (36, vec![0], None),
            Self::Reserve => (36, vec![1], None),
            Self::Allocate => (36, vec![2], None),
            Self::Compute => (37, Vec::new(), None),
            Self::Interrupt { at_call } => (38, Vec::new(), Some(at_call)),
            Self::Pin { turn } => (48, Vec::new(), Some(turn)),
            Self::Hold => (49, Vec::new(), None),
            Self::Time { count } => (50, Vec::new(), Some(count)),
            Self::Copy { bytes } => (51, Vec::new(), Some(bytes)),
        };
        frame.push(tag);
        frame.extend(number.into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        frame.extend(bytes);
    }
}

/// What a session reports as it goes. Sizes are of one device's compute buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trace {
    Estimated {
        device: String,
        bytes: u64,
    },
    Reserved {
        device: String,
        bytes: u64,
    },
    Allocated {
        device: String,
        bytes: u64,
    },
    Placed {
        slot: Slot,
        device: String,
    },
    Reading(Output),
    /// The computation reached the pause after this node.
    Passed(Slot),
    Computed,
    Timed {
        nanoseconds: u64,
    },
    /// An abort callback asked for a stop. `status` is what compute returned, unless it was "aborted".
    Interrupted {
        status: Option<String>,
        further_calls: u64,
    },
}

impl Trace {
    pub(super) fn of_note(what: &str, text: String, number: u64) -> Option<Self> {
        Some(match what {
            "estimated" => Self::Estimated { device: text, bytes: number },
            "reserved" => Self::Reserved { device: text, bytes: number },
            "allocated" => Self::Allocated { device: text, bytes: number },
            "placed" => Self::Placed { slot: Slot(number as usize), device: text },
            "passed" => Self::Passed(Slot(number as usize)),
            "computed" => Self::Computed,
            "timed" => Self::Timed { nanoseconds: number },
            "interrupted" => Self::Interrupted {
                status: Some(text).filter(|text| !text.is_empty()),
                further_calls: number,
            },
            _ => return None,
        })
    }
}
