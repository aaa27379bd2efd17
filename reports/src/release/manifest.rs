//! The list of a release's files, with how each was built and checked. It holds no time and no local path.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Audit, to_json};
use crate::escape::line;
use crate::file::{in_folder, write_atomically};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub tool_version: String,
    pub tag: String,
    pub source: Source,
    /// In the order of their names.
    pub archives: Vec<Archive>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub description: String,
    pub version: Option<String>,
    pub content_hash: String,
    pub commit: Option<String>,
    /// It had changes that are not in the commit.
    pub dirty: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    #[serde(flatten)]
    pub file: Asset,
    pub sbom: Asset,
    pub variant: String,
    pub backend: String,
    /// The archive whose run-time libraries this one holds.
    pub companion_of: Option<String>,
    /// The floor that was promised. The audit has the one that was measured.
    pub floor: BTreeMap<String, String>,
    pub builds: Vec<Build>,
    pub audit: Audit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub variant: String,
    /// The compiler and the SDK, with their versions.
    pub toolchain: String,
    pub options: BTreeMap<String, String>,
    pub flags: Vec<String>,
    /// The file and reason of each change to the source.
    pub edits: Vec<String>,
    /// ISA levels that ggml has and the compiler lacks, or is known to miscompile.
    pub unsupported_levels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asset {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl Asset {
    pub fn of(path: &Path) -> Result<Self> {
        let mut hash = Sha256::new();
        let size = File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hash));
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            size: size.during(|| format!("cannot read {}", path.display()))?,
            sha256: format!("{:x}", hash.finalize()),
        })
    }

    /// GitHub renames any other name. These also lead nowhere as a path, an address or an option.
    pub fn check_name(name: &str) -> Result<()> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let is_framed = name.starts_with(char::is_alphanumeric) && name.ends_with(char::is_alphanumeric);
        let rule = "must be letters and digits, with only `.`, `_` and `-` between them";
        ensure!(is_plain && is_framed && !name.contains(".."), Usage, "`{}` {rule}", line(name));
        Ok(())
    }
}

impl Manifest {
    pub const FILE: &str = "manifest.json";
    pub const SUMS: &str = "SHA256SUMS";

    /// Reads a manifest, or the one in a folder.
    pub fn load(path: &Path) -> Result<Self> {
        let file = in_folder(path, Self::FILE);
        let read = || -> Result<Self> {
            let manifest: Self = super::parse(&std::fs::read(&file).map_err(Failure::usage)?)?;
            Asset::check_name(&manifest.tag)?;
            manifest.assets().try_for_each(|asset| Asset::check_name(&asset.name))?;
            Ok(manifest)
        };
        read().during(|| format!("cannot load the manifest {}", file.display()))
    }

    /// Every file but the manifest and the checksums.
    pub fn assets(&self) -> impl Iterator<Item = &Asset> {
        self.archives.iter().flat_map(|archive| [&archive.file, &archive.sbom])
    }

    /// ggml's plug-in interface has changed without its version changing, so only equal sources mix.
    pub fn check_same_release(&self, other: &Self) -> Result<()> {
        ensure!(self.tag == other.tag, Usage, "one is tagged {} and the other {}", self.tag, other.tag);
        let identity = |Source { content_hash, commit, dirty, .. }: &Source| {
            let commit = commit.as_ref().map_or(String::new(), |commit| format!(" at commit {commit}"));
            format!("{content_hash}{commit}{}", if *dirty { " with changes" } else { "" })
        };
        let (ours, theirs) = (identity(&self.source), identity(&other.source));
        ensure!(ours == theirs, Usage, "they were built from different sources, {ours} and {theirs}");
        Ok(())
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.check_same_release(&other)?;
        for archive in other.archives {
            let Asset { name, .. } = &archive.file;
            match self.archives.iter().find(|ours| ours.file.name == *name) {
                Some(ours) => ensure!(ours.file == archive.file, Usage, "both have {name}, and it differs"),
                None => self.put(archive),
            }
        }
        Ok(())
    }

    /// Adds `archive` in place of any with its name.
    pub fn put(&mut self, archive: Archive) {
        self.archives.retain(|other| other.file.name != archive.file.name);
        self.archives.push(archive);
        self.archives.sort_by(|a, b| a.file.name.cmp(&b.file.name));
    }

    /// The archive's name without the tag, which is the same in every release.
    pub fn series(&self, archive: &Archive) -> String {
        let name = &archive.file.name;
        let is_in_word = |text: Option<char>| text.is_some_and(char::is_alphanumeric);
        let mut parts = name.match_indices(&self.tag).map(|(at, tag)| (&name[..at], &name[at + tag.len()..]));
        let whole = parts
            .find(|(before, after)| !is_in_word(before.chars().last()) && !is_in_word(after.chars().next()));
        whole.map_or(name.clone(), |(before, after)| [before, after].concat())
    }

    /// Writes the manifest and `SHA256SUMS`. The sums leave out the manifest, whose checks differ by machine.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let sums: String = self.assets().map(|asset| format!("{}  {}\n", asset.sha256, asset.name)).collect();
        write_atomically(&folder.join(Self::SUMS), sums)?;
        write_atomically(&folder.join(Self::FILE), to_json(self))
    }
}
