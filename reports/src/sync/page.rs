//! The page of a `sync check`.

use super::{Cause, Commit, Drift, MarkerState, Place, Style, SyncRecord, SyncState};
use crate::sheet::{Section, Sheet, counted};

const COMMITS_PER_FILE: usize = 2;

impl SyncRecord {
    pub fn sheet(&self) -> Sheet {
        let explained = self.drift.iter().flatten().filter(|drift| drift.explained);
        let patches = self.patches.iter().map(|patch| {
            [patch.path.clone(), patch.state.to_string(), patch.detail.clone().unwrap_or_default()]
        });
        let local = self.local_not_upstream.iter().flatten().map(|it| [short(it), it.subject.clone()]);
        let sections = vec![
            Section::problems(&self.problems),
            Section::drift("Unexplained drift", self.unexplained()),
            Section::new("Pending upstream", &["backend", "commit", "subject"], self.pending_rows()),
            Section::new("Local, not yet upstream", &["commit", "subject"], local),
            Section::drift("Explained drift", explained).brief(),
            Section::new("Patch queue, on the upstream revision", &["patch", "state", "detail"], patches),
        ];
        Sheet { headline: self.headline(), facts: self.facts(), sections }
    }

    fn headline(&self) -> String {
        let pending = counted(self.pending.as_ref().map_or(0, Vec::len), "commit");
        let has_drift = self.drift.iter().flatten().next().is_some();
        let (limit, drifted) = (self.max_pending.unwrap_or(0), counted(self.unexplained().count(), "file"));
        match self.verdict() {
            SyncState::Clean if has_drift => "Up to date, with local changes".to_owned(),
            SyncState::Clean => "Up to date".to_owned(),
            SyncState::Behind => format!("Behind by {pending}"),
            SyncState::TooFarBehind => format!("Behind by {pending}, over the limit of {limit}"),
            SyncState::Drifted => format!("Unexplained drift in {drifted}; {pending} pending"),
            SyncState::Unknown => "The state cannot be known".to_owned(),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let place = |Place { name, commit, folder }: &Place| match folder.as_str() {
            "" => format!("{name} at {commit:.10}"),
            folder => format!("{name} at {commit:.10}, library in {folder}"),
        };
        let mut facts = vec![
            ("repository", place(&self.repository)),
            ("upstream", place(&self.upstream)),
            ("marker", self.marker_text()),
        ];
        if let Some(found) = &self.identified {
            let range = match found.first == found.last {
                true => format!("{:.10}", found.first),
                false => format!("{:.10} to {:.10}", found.first, found.last),
            };
            let (share, files) = ((100.0 * found.score).floor(), counted(found.files, "file"));
            facts.push(("best match", format!("upstream {range}, in {share}% of {files}")));
        }
        if let Some(returning) = self.returning.as_ref().filter(|returning| !returning.is_empty()) {
            let commits = counted(returning.len(), "upstream commit");
            facts.push(("not to be taken", format!("{commits} that came from or through this repository")));
        }
        if !self.left_out.is_empty() {
            facts.push(("left out", self.left_out.join(" ")));
        }
        facts
    }

    fn marker_text(&self) -> String {
        let marker = self.marker.as_deref().unwrap_or_default();
        let file = match self.style {
            Style::Submodule => "the submodule",
            Style::Copy => self.marker_file.as_deref().unwrap_or_default(),
        };
        let standing = match (self.marker_state, &self.equivalent_commit) {
            (MarkerState::Absent, _) => return "absent".to_owned(),
            (MarkerState::Empty, _) => return format!("{file} is empty"),
            (MarkerState::Ancestor, _) => "on upstream's history",
            (MarkerState::Unknown, _) => "unknown upstream",
            (MarkerState::NotAncestor, None) => "off upstream's history",
            (MarkerState::NotAncestor, Some(same)) => &format!("rebased upstream as {same:.10}"),
        };
        format!("{marker:.10} in {file}, {standing}")
    }

    fn pending_rows(&self) -> Vec<[String; 3]> {
        let mut rows = Vec::new();
        for (backend, ids) in &self.pending_by_backend {
            for commit in self.pending.iter().flatten().filter(|commit| ids.contains(&commit.commit)) {
                let note =
                    if self.pending_already_here.contains(&commit.commit) { " [already here]" } else { "" };
                rows.push([backend.clone(), short(commit), format!("{}{note}", commit.subject)]);
            }
        }
        rows
    }
}

fn short(commit: &Commit) -> String {
    format!("{:.10}", commit.commit)
}

impl Section {
    pub fn problems(problems: &[String]) -> Self {
        Self::new("Problems", &["problem"], problems.iter().map(|problem| [problem.clone()]))
    }

    pub fn drift<'a>(title: &str, drift: impl IntoIterator<Item = &'a Drift>) -> Self {
        Self::new(title, &["file", "status", "cause"], drift.into_iter().map(drift_row))
    }
}

fn drift_row(drift: &Drift) -> [String; 3] {
    let cause = match drift.cause {
        Cause::LocalCommits => "local",
        Cause::Patches => "patched by",
        Cause::Skipped => "skipped",
        Cause::OwnFile => "never upstream's",
        Cause::MissedUpstream => "never took",
        Cause::Altered => "last changed by",
        Cause::Unknown => "not in the history that is here",
    };
    let shown = drift.commits.iter().take(COMMITS_PER_FILE);
    let mut names = drift.patches.clone();
    names.extend(shown.map(|commit| format!("{} {}", short(commit), commit.subject)));
    if drift.commits.len() > COMMITS_PER_FILE {
        names.push(format!("and {} more", drift.commits.len() - COMMITS_PER_FILE));
    }
    let cause = format!("{cause} {}", names.join("; "));
    [drift.path.clone(), drift.status.to_string(), cause.trim_end().to_owned()]
}
