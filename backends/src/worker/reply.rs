//! The frames that a worker sends. Its memory may be corrupt, so no length is trusted.

use std::io::{self, Read};

use ggml_harness_matrices::Backend;
use ggml_harness_vocabulary::{Note, Outcome, Output, Phase, Slot};
use serde::{Deserialize, Serialize};

use crate::backend;

/// What a build has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hello {
    pub devices: Vec<Device>,
    /// Op names, with the unary and GLU ops among them.
    pub ops: Vec<String>,
    pub types: Vec<String>,
    /// What the CPU backend was compiled with, by ggml's names.
    pub cpu_features: Vec<String>,
    /// The worker of an old bundle takes no tiles, and cannot quantise.
    pub has_all_steps: bool,
}

impl Hello {
    /// The devices of one backend.
    pub fn devices_of(&self, backend: Backend) -> impl Iterator<Item = &Device> {
        self.devices
            .iter()
            .filter(move |device| device.backend.eq_ignore_ascii_case(backend::registry(backend)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub description: String,
    /// Its version, which ggml does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// ggml's name for its backend.
    #[serde(default)]
    pub backend: String,
    #[serde(default)]
    pub extra_buffer_types: Vec<String>,
}

/// Why ggml did not take a plug-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It needs instructions that this processor lacks.
    Unsuited,
    /// The system's loader refused the file.
    Unloadable,
    /// It loaded and gave no backend, as one does that finds no driver.
    Declined,
    /// It has no entry point, or is for another version of ggml.
    Invalid,
}

#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    Hello(Hello),
    Unstarted(Rejection),
    Phase(Phase),
    Tensor(Output),
    Note(Note),
    Done,
    Refused(String),
    /// The program ended early, and the worker can take another.
    Ended(Outcome),
    /// ggml asserted, as the log says, and the worker can take another program.
    Survived,
    /// The wait status of a forked child.
    Died(i32),
}

impl Reply {
    pub(super) fn read(stream: &mut impl Read) -> io::Result<Self> {
        let size = u64::from_le_bytes(array(stream)?);
        let mut frame = Frame(stream.take(size));
        let reply = match array::<1>(&mut frame.0)?[0] {
            1 => Self::Hello(frame.hello()?),
            2 => Self::Phase(frame.text()?.parse().map_err(|_| garbled())?),
            3 => Self::Tensor(frame.output()?),
            4 => frame.text().map(|_| Self::Done)?,
            5 => Self::Ended(Outcome::Absent { message: frame.text()? }),
            6 => Self::Refused(frame.text()?),
            7 => Self::Ended(Outcome::Declined { message: frame.text()? }),
            8 => Self::Ended(Outcome::Failed { message: frame.text()? }),
            9 => Self::Ended(Outcome::Overwritten { message: frame.text()? }),
            10 => Self::Died(frame.integer()? as i32),
            11 => Self::Unstarted(frame.rejection()?),
            12 => frame.text().map(|_| Self::Survived)?,
            32 => Self::Note(Note::Reading(frame.output()?)),
            33 => Self::Note(note(&frame.text()?, frame.text()?, frame.size()? as u64).ok_or_else(garbled)?),
            _ => return Err(garbled()),
        };
        if frame.0.limit() == 0 { Ok(reply) } else { Err(garbled()) }
    }
}

fn note(what: &str, text: String, number: u64) -> Option<Note> {
    Some(match what {
        "estimated" => Note::Estimated { device: text, bytes: number },
        "reserved" => Note::Reserved { device: text, bytes: number },
        "allocated" => Note::Allocated { device: text, bytes: number },
        "placed" => Note::Placed { slot: Slot(number as usize), device: text },
        "passed" => Note::Passed(Slot(number as usize)),
        "computed" => Note::Computed,
        "timed" => Note::Timed { nanoseconds: number },
        "interrupted" => {
            Note::Interrupted { status: Some(text).filter(|text| !text.is_empty()), further_calls: number }
        }
        _ => return None,
    })
}

fn garbled() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the worker's reply is garbled")
}

fn array<const N: usize>(stream: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}

struct Frame<R>(io::Take<R>);

impl<R: Read> Frame<R> {
    fn integer(&mut self) -> io::Result<i64> {
        array(&mut self.0).map(i64::from_le_bytes)
    }

    fn size(&mut self) -> io::Result<usize> {
        self.integer()?.try_into().map_err(|_| garbled())
    }

    fn sizes(&mut self) -> io::Result<[usize; 4]> {
        Ok([self.size()?, self.size()?, self.size()?, self.size()?])
    }

    fn bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        const MOST_RESERVED: u64 = 1 << 26;
        let mut bytes = Vec::with_capacity(count.min(MOST_RESERVED) as usize);
        let read = (&mut self.0).take(count).read_to_end(&mut bytes)?;
        if read as u64 == count { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn text(&mut self) -> io::Result<String> {
        let length = self.size()?;
        Ok(String::from_utf8_lossy(&self.bytes(length as u64)?).into_owned())
    }

    fn output(&mut self) -> io::Result<Output> {
        Ok(Output {
            slot: Slot(self.size()?),
            root: self.integer()?.try_into().ok().map(Slot),
            type_name: self.text()?,
            shape: self.sizes()?,
            strides: self.sizes()?,
            offset: self.size()?,
            memory: self.bytes(self.0.limit())?,
        })
    }

    fn rejection(&mut self) -> io::Result<Rejection> {
        let all = [Rejection::Unsuited, Rejection::Unloadable, Rejection::Declined, Rejection::Invalid];
        all.get(self.size()?).copied().ok_or_else(garbled)
    }

    fn hello(&mut self) -> io::Result<Hello> {
        let mut hello = Hello::default();
        while self.0.limit() > 0 {
            let (key, value) = (self.text()?, self.text()?);
            match (key.as_str(), hello.devices.last_mut()) {
                ("steps", _) => hello.has_all_steps = true,
                ("op", _) => hello.ops.push(value),
                ("type", _) => hello.types.push(value),
                ("cpu feature", _) => hello.cpu_features.push(value),
                ("device", _) => hello.devices.push(Device { name: value, ..Device::default() }),
                ("description", Some(device)) => device.description = value.trim().to_owned(),
                ("backend", Some(device)) => device.backend = value,
                ("buffer", Some(device)) => device.extra_buffer_types.push(value),
                _ => return Err(garbled()),
            }
        }
        Ok(hello)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(tag: u8, claimed: u64, text: &str) -> Vec<u8> {
        let size = 9 + text.len() as u64;
        [&size.to_le_bytes()[..], &[tag], &claimed.to_le_bytes(), text.as_bytes()].concat()
    }

    #[test]
    fn reads_a_frame() {
        let reply = Reply::read(&mut frame(2, 7, "compute").as_slice()).unwrap();
        assert_eq!(reply, Reply::Phase(Phase::Compute));
    }

    #[test]
    fn a_corrupt_length_or_tag_is_an_error() {
        for bytes in [frame(2, 1 << 60, "x"), frame(2, 1, "xy"), frame(99, 1, "x")] {
            assert!(Reply::read(&mut bytes.as_slice()).is_err());
        }
    }
}
