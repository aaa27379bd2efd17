//! A release's text: a download table, then its commits, grouped by backend.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ggml_harness_backends::context::Context;
use ggml_harness_reports::escape::{clip, markdown_cell, markdown_span};
use ggml_harness_reports::release::{Archive, Check, Manifest, Provider};
use ggml_harness_reports::sheet::{markdown_header, markdown_row};
use ggml_harness_vocabulary::{Result, ensure};
use regex::regex;

use super::checks::list;
use super::history::{Commit, SourceHistory};

/// More than this, and a commit is a change to ggml as a whole.
const MOST_BACKENDS: usize = 3;
const MOST_COMMITS: usize = 500;

#[derive(Default)]
pub struct ReleaseNotes {
    since: Option<String>,
    /// One more than [`MOST_COMMITS`] if the list is cut short.
    commits: Vec<Commit>,
}

/// The headings that a commit goes under, each after its rank. Subjects name backends too freely, so
/// the files decide.
fn groups(commit: &Commit) -> Vec<(u8, &str)> {
    let path = regex!(r"(?:^|/)(?:src/ggml-([a-z0-9]+)/|(?:src|include)/gg(?:ml|uf))");
    let touched: Vec<_> = commit.files.iter().filter_map(|file| path.captures(file)).collect();
    let backends: BTreeSet<_> = touched.iter().filter_map(|parts| Some(parts.get(1)?.as_str())).collect();
    match backends.len() {
        _ if touched.is_empty() => vec![(2, "Other")],
        1..=MOST_BACKENDS => backends.into_iter().map(|name| (1, name)).collect(),
        _ => vec![(0, "Core")],
    }
}

/// The subject is code, so that it mentions nobody. Its pull request stays a link.
fn item(Commit { id, subject, .. }: &Commit) -> String {
    let request = subject.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (#"));
    match request.filter(|(_, number)| number.parse::<u32>().is_ok()) {
        Some((subject, number)) => format!("- {} (#{number}, {id})\n", markdown_span(&clip(subject, 200))),
        None => format!("- {} ({id})\n", markdown_span(&clip(subject, 200))),
    }
}

fn row(archive: &Archive, link: Option<String>) -> String {
    let (facts, name) = (&archive.audit.facts, markdown_cell(&archive.file.name));
    let floor = facts.floor.iter().filter(|(of, _)| *of != "cxxabi");
    let floor = floor.map(|(of, version)| format!("{of} {}", archive.floor.get(of).unwrap_or(version)));
    let outside = facts.outside.iter().filter(|(_, provider)| **provider != Provider::Os);
    let reached = [(Check::Cases, "ran cases"), (Check::Load, "loaded")];
    let reached = reached.iter().find(|(check, _)| archive.audit.has_passed(*check));
    markdown_row([
        link.map_or(name.clone(), |link| format!("[{name}]({link})")),
        format!("{:.1} MB", archive.file.size as f64 / 1e6),
        markdown_cell(&list(floor.chain(outside.map(|(name, _)| name.clone())))),
        markdown_cell(&list(&facts.gpu_targets)),
        reached.map_or("not run", |(_, word)| word).to_owned(),
    ])
}

impl ReleaseNotes {
    /// The commits of the checkout `source` up to `commit`, from `since`, else from the `previous` release,
    /// else from the nearest tag. A release that failed may have left a tag.
    pub fn read(
        context: &Context,
        source: &Path,
        since: Option<&str>,
        previous: Option<&Manifest>,
        commit: Option<&str>,
    ) -> Result<Self> {
        let history = SourceHistory(source);
        let Some(commit) = commit.filter(|commit| history.has(commit) && !history.is_shallow()) else {
            let lack = format!("{} is not a checkout with the release's history", source.display());
            ensure!(since.is_none(), Usage, "--since needs commits, and {lack}");
            context.observer.note(&format!("the notes will list no commits: {lack}"));
            return Ok(Self::default());
        };
        let previous = previous.map(|last| last.tag.as_str()).filter(|tag| history.has(tag));
        let since = since.or(previous).map(str::to_owned).or_else(|| history.tag_before(commit));
        let commits = history.commits(since.as_deref(), commit, MOST_COMMITS + 1)?;
        Ok(Self { since, commits })
    }

    /// `page` is the repository's web address. Without it the table has no links.
    pub fn markdown(&self, manifest: &Manifest, page: Option<&str>) -> String {
        let mut text =
            format!("Built from {}.\n\n## Downloads\n\n", markdown_span(&manifest.source.description));
        text += &markdown_header(&["Archive", "Size", "Needs", "GPU targets", "Audit"]);
        for archive in &manifest.archives {
            let link = |page| format!("{page}/releases/download/{}/{}", manifest.tag, archive.file.name);
            text += &row(archive, page.map(link));
        }
        text +=
            "\n`manifest.json` lists every check that ran or was skipped. `SHA256SUMS` has the checksums.\n";
        if self.commits.is_empty() {
            return text;
        }
        let since = self.since.as_ref().map_or(String::new(), |tag| format!(" since {}", markdown_span(tag)));
        let is_cut = self.commits.len() > MOST_COMMITS;
        let cut = if is_cut { format!(" (the last {MOST_COMMITS})") } else { String::new() };
        text += &format!("\n## Changes{since}{cut}\n");
        let mut grouped: BTreeMap<_, String> = BTreeMap::new();
        for commit in self.commits.iter().take(MOST_COMMITS) {
            groups(commit).into_iter().for_each(|group| *grouped.entry(group).or_default() += &item(commit));
        }
        for ((_, heading), items) in grouped {
            text += &format!("\n### {heading}\n\n{items}");
        }
        text
    }
}
