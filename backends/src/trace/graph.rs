//! A graph that the tracer holds back, and the requests that it answers. tracer/serve.c is the other end.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::path::PathBuf;

use ggml_harness_vocabulary::{TracedNode, TracedTensor};
use semver::Version;

use crate::worker::Device;

const MOST_SOURCES: usize = 10;
/// The program's memory may be corrupt, so no length is trusted.
const MOST_TEXT_BYTES: usize = 4096;

enum Request {
    Read = 1,
    Write,
    Decode,
    Compute,
    Host,
    Finish,
}

/// Why a graph cannot be taken any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    /// The program has ended.
    Ended,
    /// Computing gave this `ggml_status`.
    Failed(i64),
}

impl From<io::Error> for Lost {
    fn from(_: io::Error) -> Self {
        Self::Ended
    }
}

pub struct HeldGraph {
    /// The file of the program's ggml.
    pub library: PathBuf,
    pub version: Option<Version>,
    pub device: Device,
    pub nodes: Vec<TracedNode>,
    pub channel: Channel,
}

/// Dropping it lets the program go on, with the status of the last computation.
pub struct Channel {
    input: BufReader<Box<dyn Read>>,
    output: BufWriter<Box<dyn Write>>,
}

impl HeldGraph {
    pub(super) fn receive(input: Box<dyn Read>, output: Box<dyn Write>) -> Result<Self, Lost> {
        let mut it = Channel { input: BufReader::new(input), output: BufWriter::new(output) };
        let (library, version) = (it.text()?.into(), it.text()?.parse().ok());
        let (name, description, backend) = (it.text()?, it.text()?, it.text()?);
        let device = Device { name, description, backend, ..Device::default() };
        let nodes = (0..it.number()?).map(|_| it.node()).collect::<Result<_, _>>()?;
        Ok(Self { library, version, device, nodes, channel: it })
    }
}

impl Channel {
    /// Nothing if the tensor's buffer cannot give its bytes back.
    pub fn read(&mut self, tensor: u64, range: Range<usize>) -> Result<Option<Vec<u8>>, Lost> {
        self.ask(Request::Read, tensor, range.start, range.len())?;
        self.answer(range.len())
    }

    pub fn write(&mut self, tensor: u64, offset: usize, bytes: &[u8]) -> Result<(), Lost> {
        self.ask(Request::Write, tensor, offset, bytes.len())?;
        Ok(self.output.write_all(bytes)?)
    }

    /// The f32 values that the program's own ggml makes of blocks of the tensor's type, if it can.
    pub fn decode(&mut self, tensor: &TracedTensor, blocks: &[u8]) -> Result<Option<Vec<u8>>, Lost> {
        self.ask(Request::Decode, tensor.id, 0, blocks.len())?;
        self.output.write_all(blocks)?;
        self.answer(4 * blocks.len() / tensor.block_bytes * tensor.block_len)
    }

    /// Computes these nodes in one call, as the program computes all of them.
    pub fn compute(&mut self, nodes: Range<usize>) -> Result<(), Lost> {
        self.ask(Request::Compute, 0, nodes.start, nodes.end)?;
        self.output.flush()?;
        match self.number()? {
            0 => Ok(()),
            status => Err(Lost::Failed(status)),
        }
    }

    /// All the bytes that a node's output spans when ggml's CPU backend computes it, if that takes it.
    pub fn compute_on_host(&mut self, output: &TracedTensor) -> Result<Option<Vec<u8>>, Lost> {
        self.ask(Request::Host, output.id, output.span(), 0)?;
        self.answer(output.span())
    }

    fn ask(&mut self, request: Request, subject: u64, first: usize, second: usize) -> io::Result<()> {
        let words = [request as u64, subject, first as u64, second as u64];
        self.output.write_all(words.map(u64::to_ne_bytes).as_flattened())
    }

    fn answer(&mut self, size: usize) -> Result<Option<Vec<u8>>, Lost> {
        self.output.flush()?;
        let bytes = self.bytes(size)?;
        if bytes.as_ref().is_some_and(|bytes| bytes.len() != size) { Err(Lost::Ended) } else { Ok(bytes) }
    }

    fn number(&mut self) -> Result<i64, Lost> {
        let mut word = [0; 8];
        self.input.read_exact(&mut word)?;
        Ok(i64::from_ne_bytes(word))
    }

    fn sizes<const N: usize>(&mut self) -> Result<[usize; N], Lost> {
        let mut sizes = [0; N];
        for size in &mut sizes {
            *size = self.number()? as usize;
        }
        Ok(sizes)
    }

    fn bytes(&mut self, most: usize) -> Result<Option<Vec<u8>>, Lost> {
        let Ok(size) = usize::try_from(self.number()?) else { return Ok(None) };
        let mut bytes = vec![0; Some(size).filter(|size| *size <= most).ok_or(Lost::Ended)?];
        self.input.read_exact(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn text(&mut self) -> Result<String, Lost> {
        Ok(String::from_utf8_lossy(&self.bytes(MOST_TEXT_BYTES)?.unwrap_or_default()).into_owned())
    }

    fn tensor(&mut self) -> Result<TracedTensor, Lost> {
        let [id, root, buffer, address] = self.sizes()?.map(|word| word as u64);
        let (name, buffer_type, type_name) = (self.text()?, self.text()?, self.text()?);
        let ([block_len, block_bytes], shape, strides) = (self.sizes()?, self.sizes()?, self.sizes()?);
        let is_output = self.number()? != 0;
        Ok(TracedTensor {
            id,
            root,
            buffer,
            address,
            name,
            buffer_type,
            type_name,
            block_len,
            block_bytes,
            shape,
            strides,
            is_output,
        })
    }

    fn node(&mut self) -> Result<TracedNode, Lost> {
        let (op, is_left_out) = (self.text()?, self.number()? != 0);
        let (parameters, output) = (self.sizes()?.map(|word| word as i32), self.tensor()?);
        let sources = (0..MOST_SOURCES).map(|_| (self.number()? != 0).then(|| self.tensor()).transpose());
        Ok(TracedNode { op, is_left_out, parameters, output, sources: sources.collect::<Result<_, _>>()? })
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // The program may have ended.
        let _ = self.ask(Request::Finish, 0, 0, 0).and_then(|()| self.output.flush());
    }
}
