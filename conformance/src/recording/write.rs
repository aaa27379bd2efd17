//! Writes a recording as a run goes. The file appears whole, or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use flate2::Compression;
use flate2::write::GzEncoder;
use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{Failure, Result};
use serde::Serialize;
use tempfile::NamedTempFile;

use super::{Entry, Executed, FORMAT, Header, MOST_GIB, MOST_LINE_MIB, MOST_LINES, Role};
use crate::runner::locked;

pub struct RecordingWriter {
    path: PathBuf,
    /// The first failure takes the place of the file, and the run goes on without it.
    draft: Mutex<Result<Draft, String>>,
}

struct Draft {
    encoder: GzEncoder<NamedTempFile>,
    lines: u64,
    bytes: u64,
}

impl RecordingWriter {
    /// Fails at once for a place that cannot be written, so that no run is lost to it.
    pub fn create(path: &Path) -> Result<Self> {
        let refusal = |cause: String| Failure::Usage(format!("cannot write {}: {cause}", path.display()));
        let whole = std::path::absolute(path).map_err(|cause| refusal(cause.to_string()))?;
        let folder =
            whole.parent().filter(|_| !path.is_dir()).ok_or_else(|| refusal("it is a folder".into()))?;
        // tempfile's own files are private to their owner, and a recording is for others to read.
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().make_in(folder, |name| File::create_new(name)))
            .map_err(|cause| refusal(cause.to_string()))?;
        // Most of the text is random numbers, which more effort would not shorten.
        let draft = Draft { encoder: GzEncoder::new(file, Compression::fast()), lines: 0, bytes: 0 };
        Ok(Self { path: path.to_owned(), draft: Mutex::new(Ok(draft)) })
    }

    pub(crate) fn add_header(&self, subject: &Subject) {
        self.add_line(&Header { format: FORMAT, subject: subject.clone() });
    }

    /// `variant` is nothing for the first subject. `executions` starts with the real program's.
    pub(crate) fn add(
        &self,
        variant: Option<&str>,
        case: &Case,
        role: Option<Role>,
        executions: Vec<Executed>,
    ) {
        let mut executions = executions.into_iter();
        let Some(first) = executions.next() else { return };
        let (case, variant) = (case.to_string(), variant.map(str::to_owned));
        self.add_line(&Entry { case, variant, role, first: first.answer, further: executions.collect() });
    }

    fn add_line(&self, line: &impl Serialize) {
        let text = serde_json::to_vec(line).map_err(|cause| cause.to_string());
        let mut draft = locked(&self.draft);
        if let Ok(open) = &mut *draft
            && let Err(cause) = text.and_then(|text| open.write(&text))
        {
            *draft = Err(cause);
        }
    }

    /// Gives the file's size in bytes.
    pub fn finish(self) -> Result<u64> {
        let cannot = |cause: String| format!("cannot write {}: {cause}", self.path.display());
        let draft = self.draft.into_inner().expect("no lane has panicked");
        let draft = draft.map_err(|cause| Failure::Machine(cannot(cause)))?;
        let persist = || {
            let file = draft.encoder.finish()?;
            file.as_file().sync_all()?;
            std::io::Result::Ok(file.persist(&self.path)?.metadata()?.len())
        };
        persist().map_err(|cause| Failure::Machine(cannot(cause.to_string())))
    }
}

impl Draft {
    fn write(&mut self, line: &[u8]) -> Result<(), String> {
        let size = line.len() as u64 + 1;
        (self.lines, self.bytes) = (self.lines + 1, self.bytes + size);
        if size > MOST_LINE_MIB << 20 || self.bytes > MOST_GIB << 30 || self.lines > MOST_LINES {
            return Err(format!(
                "a recording holds {MOST_GIB} GiB of text in {MOST_LINES} lines, and {MOST_LINE_MIB} MiB for \
                 one case; choose fewer cases with -o, -p or --shard"
            ));
        }
        let written = self.encoder.write_all(line).and_then(|()| self.encoder.write_all(b"\n"));
        written.map_err(|cause| cause.to_string())
    }
}
