//! The three-way merge of one file.

use ggml_harness_vocabulary::{Result, bail};

use super::scratch::{Entry, Scratch};

pub enum Merged {
    Clean(Option<Entry>),
    /// Text with conflict markers, and the mode that it is to have.
    Lines {
        text: Vec<u8>,
        mode: String,
    },
    /// A deletion against an edit, or something that is not text.
    Whole,
}

/// Marks conflicts the usual way.
pub const MARKER_SIZE: usize = 7;

/// Brings the step from `base` to `theirs` into `ours`. No other byte changes.
pub fn merge(scratch: &Scratch, sides: [Option<&Entry>; 3], marker_size: usize) -> Result<Merged> {
    let [base, ours, theirs] = sides;
    if let Some(settled) = pick(base, ours, theirs) {
        return Ok(Merged::Clean(settled.cloned()));
    }
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(Merged::Whole) };
    let sides = [Some(ours), Some(theirs), base];
    let mode = pick(base.map(|base| &base.mode), Some(&ours.mode), Some(&theirs.mode)).flatten();
    let all_regular = sides.iter().flatten().all(|side| side.mode.starts_with("100"));
    let Some(mode) = mode.filter(|_| all_regular).cloned() else { return Ok(Merged::Whole) };
    if let Some(Some(id)) = pick(base.map(|base| &base.id), Some(&ours.id), Some(&theirs.id)) {
        return Ok(Merged::Clean(Some(Entry { mode, id: id.clone() })));
    }

    let mut contents = scratch.read_all(sides.iter().flatten().map(|side| side.id.as_str()))?;
    contents.resize(3, Vec::new());
    for (name, content) in ["here", "upstream", "base"].iter().zip(contents) {
        std::fs::write(scratch.path(name), content)?;
    }
    let size = format!("--marker-size={marker_size}");
    let output = scratch.git(["merge-file", "--stdout", &size, "here", "base", "upstream"]).output()?;
    Ok(match output.status.code() {
        Some(0) => Merged::Clean(Some(Entry { mode, id: scratch.write_blob(output.stdout)? })),
        Some(1..=127) => Merged::Lines { text: output.stdout, mode },
        _ if String::from_utf8_lossy(&output.stderr).contains("binary") => Merged::Whole,
        _ => bail!(Machine, "git merge-file failed ({})", output.status),
    })
}

/// The result, unless both sides changed in different ways.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}
