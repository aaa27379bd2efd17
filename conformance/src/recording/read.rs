//! Reads a recording. It may come from anyone, so all of it is checked before any of it is judged.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Failure, Result};
use serde::Deserialize;

use super::{Answers, Entry, Executed, FORMAT, Header, MOST_GIB, MOST_LINE_MIB, MOST_LINES, Role};
use crate::executor::{Access, Loaded};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A recording whose headers have been read.
#[derive(Clone, Debug)]
pub struct Recording {
    pub path: PathBuf,
    /// At least one, all of one source.
    pub subjects: Vec<Subject>,
}

impl Recording {
    /// Nothing for a folder, an archive or anything else that is not meant to be a recording.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let start = |reader: &mut dyn Read| {
            let mut start = Vec::new();
            // What cannot be read is refused by whoever takes the path next.
            let _ = reader.take(4).read_to_end(&mut start);
            start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start).starts_with(b"{")
        };
        let Some(mut file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Ok(None) };
        if start(&mut file) {
            return Err(refusal(path, "it is plain JSON, and a recording is gzipped JSON Lines"));
        }
        let is_named_as_one = path.to_string_lossy().ends_with(".jsonl.gz");
        if !is_named_as_one && !start(&mut MultiGzDecoder::new(File::open(path)?)) {
            return Ok(None);
        }
        let subjects = Lines::of(path)?.headers().map_err(|cause| refusal(path, &cause))?;
        Ok(Some(Self { path: path.to_owned(), subjects }))
    }

    /// Each subject with its answers.
    pub fn load(&self, cancel: &Cancel) -> Result<Vec<Loaded>> {
        let loaded = Lines::of(&self.path)?.all(cancel).map_err(|cause| refusal(&self.path, &cause))?;
        if cancel.is_requested() { Err(Failure::Interrupted) } else { Ok(loaded) }
    }
}

fn refusal(path: &Path, cause: &str) -> Failure {
    Failure::Usage(format!("cannot read the recording {}: {}", path.display(), clipped(cause)))
}

/// A cause may quote the file, whose lines are long and whose text is not ours.
fn clipped(cause: &str) -> String {
    cause.chars().take(600).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

struct Lines {
    reader: BufReader<MultiGzDecoder<File>>,
    /// The current line, which is empty at the end.
    line: Vec<u8>,
    number: u64,
    bytes: u64,
}

impl Lines {
    fn of(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| refusal(path, &cause.to_string()))?;
        let reader = BufReader::with_capacity(1 << 16, MultiGzDecoder::new(file));
        Ok(Self { reader, line: Vec::new(), number: 0, bytes: 0 })
    }

    /// Moves to the next line that is not blank.
    fn advance(&mut self) -> Result<(), String> {
        loop {
            self.line.clear();
            let read = (&mut self.reader).take((MOST_LINE_MIB << 20) + 1).read_until(b'\n', &mut self.line);
            let size = read.map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => format!("it is truncated after line {}", self.number),
                _ => format!("its gzip stream is damaged after line {}: {error}", self.number),
            })? as u64;
            if size == 0 {
                return Ok(());
            }
            (self.number, self.bytes) = (self.number + 1, self.bytes + size);
            if size > MOST_LINE_MIB << 20 {
                return Err(format!("line {} passes the limit of {MOST_LINE_MIB} MiB", self.number));
            } else if self.bytes > MOST_GIB << 30 || self.number > MOST_LINES {
                return Err(format!("it passes the limit of {MOST_GIB} GiB of text or {MOST_LINES} lines"));
            } else if !self.line.trim_ascii().is_empty() {
                return Ok(());
            }
        }
    }

    fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        let text = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line);
        serde_json::from_slice(text).map_err(|error| {
            let place = format!(" at line {} column {}", error.line(), error.column());
            self.damaged(&error.to_string().replace(&place, ""))
        })
    }

    fn damaged(&self, cause: &str) -> String {
        format!("in line {}, {cause}", self.number)
    }

    /// Stops on the first line that is no header.
    fn headers(&mut self) -> Result<Vec<Subject>, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<u64>,
        }
        let mut subjects: Vec<Subject> = Vec::new();
        loop {
            self.advance()?;
            let format = if self.line.is_empty() { None } else { self.parse::<Versioned>()?.format };
            match format {
                None if subjects.is_empty() => return Err("it does not start with a header".to_owned()),
                None => return Ok(subjects),
                Some(FORMAT) => {}
                Some(found) => {
                    return Err(format!(
                        "it has format {found}, and this ggml-harness reads format {FORMAT}"
                    ));
                }
            }
            let subject = self.parse::<Header>()?.subject;
            check(&subject, &subjects).map_err(|cause| self.damaged(&cause))?;
            subjects.push(subject);
        }
    }

    fn all(mut self, cancel: &Cancel) -> Result<Vec<Loaded>, String> {
        let subjects = self.headers()?;
        let mut answers: Vec<Answers> = subjects.iter().map(|_| Answers::default()).collect();
        while !self.line.is_empty() && !cancel.is_requested() {
            let Entry { case, variant, role, first, further } = self.parse()?;
            let parsed = |name: &str| name.parse::<Case>().map_err(|error| self.damaged(&error.to_string()));
            if let Some(Role::Smallest { of, after }) = &role {
                after.iter().chain([of]).try_for_each(|name| parsed(name).map(drop))?;
            }
            let position = variant.map_or(Some(0), |name| subjects.iter().position(|it| it.variant == name));
            let position = position.ok_or_else(|| self.damaged("`variant` is in no header"))?;
            let first = Executed { mode: String::new(), repeat: 0, answer: first };
            answers[position].add(parsed(&case)?, role, [first].into_iter().chain(further).collect());
            self.advance()?;
        }
        let loaded = |(subject, answers)| Loaded::new(subject, Access::Recording(Arc::new(answers)));
        Ok(subjects.into_iter().zip(answers).map(loaded).collect())
    }
}

fn check(subject: &Subject, earlier: &[Subject]) -> Result<(), String> {
    Precision::named(&subject.precision).and(Precision::named(&subject.kernels.precision))?;
    let Subject { variant, device, slowdown, source, .. } = subject;
    let names = [variant, &device.name, &device.description];
    if variant.is_empty() || *slowdown == 0 || names.iter().any(|name| name.contains(char::is_control)) {
        return Err("a name is empty or holds a control character, or `slowdown` is 0".to_owned());
    }
    match earlier.iter().any(|other| other.variant == *variant || other.source != *source) {
        true => Err("the header repeats a variant, or is of another source than the first".to_owned()),
        false => Ok(()),
    }
}
