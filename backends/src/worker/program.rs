//! The steps that a worker is sent.

use super::SessionStep;

/// The result of a call, numbered in the order of the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    Tensor(Option<Slot>),
    Integer(i64),
    Real(f32),
    /// An `int[4]`.
    Ints([i64; 4]),
    /// An `int64_t[4]`.
    Longs([i64; 4]),
    /// An enumerator by name, since ggml renumbers them.
    Constant(std::borrow::Cow<'static, str>),
}

impl From<Slot> for Arg {
    fn from(slot: Slot) -> Self {
        Self::Tensor(Some(slot))
    }
}

impl From<Option<Slot>> for Arg {
    fn from(slot: Option<Slot>) -> Self {
        Self::Tensor(slot)
    }
}

impl From<i64> for Arg {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::Integer(value as i64)
    }
}

impl From<bool> for Arg {
    fn from(value: bool) -> Self {
        Self::Integer(value.into())
    }
}

impl From<f32> for Arg {
    fn from(value: f32) -> Self {
        Self::Real(value)
    }
}

impl From<&'static str> for Arg {
    fn from(name: &'static str) -> Self {
        Self::Constant(name.into())
    }
}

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
    Session(SessionStep),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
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
        if let Step::Session(SessionStep::Graph { lasting_slots }) = step {
            self.calls = lasting_slots;
        }
        self.steps.push(step);
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The bytes that the program puts in `of`.
    pub fn data(&self, of: Slot) -> Option<&[u8]> {
        self.steps.iter().find_map(|step| match step {
            Step::Data { slot, bytes, .. } if *slot == of => Some(bytes.as_slice()),
            _ => None,
        })
    }

    /// Replaces `frame` with the program's wire form.
    pub(super) fn encode(&self, frame: &mut Vec<u8>) {
        frame.clear();
        let mut wire = Wire(frame);
        wire.size(0);
        for step in &self.steps {
            wire.step(step);
        }
        let size = (frame.len() - 8) as u64;
        frame[..8].copy_from_slice(&size.to_le_bytes());
    }
}

struct Wire<'a>(&'a mut Vec<u8>);

impl Wire<'_> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.bytes(&[tag])
    }

    fn integer(&mut self, value: i64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn size(&mut self, value: usize) -> &mut Self {
        self.integer(value as i64)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.size(text.len()).bytes(text.as_bytes()).tag(0)
    }

    fn step(&mut self, step: &Step) -> &mut Self {
        match step {
            Step::Call { function, args } => {
                self.tag(1).text(function).tag(args.len() as u8);
                args.iter().fold(self, Self::arg)
            }
            Step::Data { slot, name, bytes } => {
                self.tag(2).size(slot.0).text(name).size(bytes.len()).bytes(bytes)
            }
            Step::Buffer { slot, buffer_type } => self.tag(3).size(slot.0).text(buffer_type),
            Step::Alias { slot, source } => self.tag(4).size(slot.0).size(source.0),
            Step::Output(slot) => self.tag(5).size(slot.0),
            Step::Run { threads } => self.tag(6).size(*threads),
            Step::Exit => self.tag(7),
            Step::Session(step) => {
                step.encode(self.0);
                self
            }
        }
    }

    fn arg(&mut self, arg: &Arg) -> &mut Self {
        match *arg {
            Arg::Tensor(slot) => self.tag(b't').integer(slot.map_or(-1, |slot| slot.0 as i64)),
            Arg::Integer(value) => self.tag(b'i').integer(value),
            Arg::Real(value) => self.tag(b'r').bytes(&value.to_le_bytes()),
            Arg::Ints(values) => values.into_iter().fold(self.tag(b'a'), Self::integer),
            Arg::Longs(values) => values.into_iter().fold(self.tag(b'l'), Self::integer),
            Arg::Constant(ref name) => self.tag(b'c').text(name),
        }
    }
}
