//! The record of one `sync check`. A list that cannot be known is `None`, never empty.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SyncRecord {
    pub format: u32,
    pub repository: Place,
    pub upstream: Place,
    pub style: Style,
    pub submodule_url: Option<String>,
    pub marker_file: Option<String>,
    /// The upstream commit that the repository claims to hold.
    pub marker: Option<String>,
    pub marker_state: MarkerState,
    /// For a marker off upstream's history, the commit on it that has the same tree.
    pub equivalent_commit: Option<String>,
    pub merge_base: Option<String>,
    /// What the files look like, where no marker says.
    pub identified: Option<Identified>,
    pub commits_since_marker: Option<usize>,
    /// Oldest first, like every list of commits here.
    pub pending: Option<Vec<Commit>>,
    pub pending_by_backend: BTreeMap<String, Vec<String>>,
    /// Pending commits that were taken without moving the marker.
    pub pending_already_here: Vec<String>,
    /// Upstream commits that the repository has by another way, so they are not to be taken.
    pub returning: Option<Vec<Commit>>,
    /// The last commit of the repository that upstream has taken.
    pub reverse_marker: Option<String>,
    pub local_not_upstream: Option<Vec<Commit>>,
    pub looks_local_but_is_upstream: Option<Vec<Commit>>,
    /// Against upstream at the marker.
    pub drift: Option<Vec<Drift>>,
    pub ignored: Vec<String>,
    /// The parts of upstream that a subset does without.
    pub left_out: Vec<String>,
    pub patches: Vec<Patch>,
    /// Why something cannot be known.
    pub problems: Vec<String>,
    pub max_pending: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    pub commit: String,
    /// Where the library is. Empty for the root.
    pub folder: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    #[default]
    Copy,
    Submodule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkerState {
    Ancestor,
    /// Rebased away, or ahead of the upstream revision.
    NotAncestor,
    Unknown,
    Empty,
    #[default]
    Absent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identified {
    /// The range of upstream commits that fit the files equally well.
    pub first: String,
    pub last: String,
    /// The share of `files` that are the same there.
    pub score: f64,
    pub files: usize,
    /// Files whose content upstream has never had.
    pub unknown_files: usize,
    pub newer_than_upstream: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub commit: String,
    /// The reference that ends the subject: `#12` or `llama/12`.
    pub tag: Option<String>,
    pub subject: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_twin: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub path: String,
    pub status: DriftStatus,
    pub explained: bool,
    pub cause: Cause,
    /// The commits and patches behind the cause.
    pub commits: Vec<Commit>,
    pub patches: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum DriftStatus {
    Modified,
    /// Upstream lacks the file.
    Extra,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Undoing `commits` gives upstream's file.
    LocalCommits,
    /// The file is upstream's with `patches` applied.
    Patches,
    /// `commits` include upstream ones that were left out with `--skip`.
    Skipped,
    /// A subset's file that upstream has never had.
    OwnFile,
    /// The file is an older one of upstream's: `commits` never arrived.
    MissedUpstream,
    /// `commits` changed the file last, and do not account for the difference.
    Altered,
    /// The history that would tell is not there.
    Unknown,
}

impl Cause {
    pub fn explains(self) -> bool {
        matches!(self, Self::LocalCommits | Self::Patches | Self::Skipped | Self::OwnFile)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub path: String,
    /// On the upstream revision, after the patches before it.
    pub state: PatchState,
    /// git's reason for a conflict.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum PatchState {
    Applies,
    Conflicts,
    #[strum(to_string = "already upstream")]
    AlreadyUpstream,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncState {
    /// Nothing is pending, and all drift is explained.
    Clean,
    Behind,
    TooFarBehind,
    Drifted,
    Unknown,
}

impl SyncState {
    pub fn passes(self) -> bool {
        matches!(self, Self::Clean | Self::Behind)
    }
}

impl SyncRecord {
    pub fn unexplained(&self) -> impl Iterator<Item = &Drift> {
        self.drift.iter().flatten().filter(|drift| !drift.explained)
    }

    pub fn verdict(&self) -> SyncState {
        let (Some(pending), Some(_)) = (&self.pending, &self.drift) else { return SyncState::Unknown };
        match pending.len() {
            _ if !self.problems.is_empty() => SyncState::Unknown,
            _ if self.unexplained().next().is_some() => SyncState::Drifted,
            0 => SyncState::Clean,
            count if self.max_pending.is_some_and(|most| count > most) => SyncState::TooFarBehind,
            _ => SyncState::Behind,
        }
    }

    /// The record, with the figures that follow from it.
    pub fn to_json(&self) -> String {
        let pending = self.pending.as_deref();
        let lacks_number = |tag: &str| tag.trim_end_matches('0').ends_with(['#', '/']);
        let has_no_number = |commit: &&Commit| commit.tag.as_deref().is_none_or(lacks_number);
        let mut record = json!(self);
        record["verdict"] = json!(self.verdict());
        record["pending_count"] = json!(pending.map(<[_]>::len));
        record["pending_tags"] = json!(pending.map(|all| all.iter().map(|one| &one.tag).collect::<Vec<_>>()));
        let unnumbered =
            pending.map(|all| Vec::from_iter(all.iter().filter(has_no_number).map(|one| &one.commit)));
        record["pending_without_pr"] = json!(unnumbered);
        record["drift_count"] = json!(self.drift.as_ref().map(Vec::len));
        format!("{record:#}")
    }
}
