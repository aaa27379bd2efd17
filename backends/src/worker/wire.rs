//! The form in which a worker is sent a program.

use ggml_harness_vocabulary::{Arg, GraphStep, Program, Route, Slot, Step};

/// Replaces `frame` with the program's wire form.
pub(super) fn encode(program: &Program, takes_tiles: bool, frame: &mut Vec<u8>) {
    frame.clear();
    let mut wire = Wire(frame);
    wire.size(0);
    for step in program.steps() {
        match step {
            Step::Data { slot, name, bytes, tiling: Some(tiling) } if !takes_tiles => {
                wire.step(&Step::data(*slot, name, tiling.repeat(bytes)))
            }
            _ => wire.step(step),
        };
    }
    let size = (frame.len() - 8) as u64;
    frame[..8].copy_from_slice(&size.to_le_bytes());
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

    fn optional(&mut self, slot: Option<Slot>) -> &mut Self {
        self.integer(slot.map_or(-1, |slot| slot.0 as i64))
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
            Step::Data { slot, name, bytes, tiling } => {
                self.tag(if tiling.is_some() { 8 } else { 2 }).size(slot.0);
                let extents = tiling.iter().flat_map(|it| it.tile.into_iter().zip(it.whole));
                let wire = extents.fold(self, |wire, (tile, whole)| wire.size(tile).size(whole));
                wire.text(name).size(bytes.len()).bytes(bytes)
            }
            Step::Quantise { target, source, importance, first_row } => {
                self.tag(9).size(target.0).size(source.0).optional(*importance).size(*first_row)
            }
            Step::Buffer { slot, buffer_type } => self.tag(3).size(slot.0).text(buffer_type),
            Step::Alias { slot, source } => self.tag(4).size(slot.0).size(source.0),
            Step::Output(slot) => self.tag(5).size(slot.0),
            Step::Run { threads } => self.tag(6).size(*threads),
            Step::Exit => self.tag(7),
            Step::Graph(step) => self.graph_step(*step),
        }
    }

    fn arg(&mut self, arg: &Arg) -> &mut Self {
        match *arg {
            Arg::Tensor(slot) => self.tag(b't').optional(slot),
            Arg::Integer(value) | Arg::Implied(value) => self.tag(b'i').integer(value),
            Arg::Real(value) => self.tag(b'r').bytes(&value.to_le_bytes()),
            Arg::Ints(values) => values.into_iter().fold(self.tag(b'a'), Self::integer),
            Arg::Longs(values) => values.into_iter().fold(self.tag(b'l'), Self::integer),
            Arg::Constant(ref name) => self.tag(b'c').text(name),
        }
    }

    fn graph_step(&mut self, step: GraphStep) -> &mut Self {
        match step {
            GraphStep::Open { route, threads } => self.tag(32).size(threads).tag(match route {
                Route::Alone(side) => side as u8,
                Route::Scheduler { pipelined } => 2 + u8::from(pipelined),
            }),
            GraphStep::Reside { slot, side, is_weight } => {
                self.tag(33).size(slot.0).bytes(&[side as u8, is_weight.into()])
            }
            GraphStep::Begin { lasting_slots } => self.tag(34).size(lasting_slots),
            GraphStep::Node { slot, pinned, pauses, is_output } => {
                let side = pinned.map_or(2, |side| side as u8);
                self.tag(35).size(slot.0).bytes(&[side, pauses.into(), is_output.into()])
            }
            GraphStep::Estimate => self.tag(36).tag(0),
            GraphStep::Reserve => self.tag(36).tag(1),
            GraphStep::Allocate => self.tag(36).tag(2),
            GraphStep::Compute => self.tag(37),
            GraphStep::Interrupt { at_call } => self.tag(38).size(at_call),
            GraphStep::Pin { turn } => self.tag(48).size(turn),
            GraphStep::Hold => self.tag(49),
            GraphStep::Time { count } => self.tag(50).size(count),
            GraphStep::Copy { bytes } => self.tag(51).size(bytes),
        }
    }
}
