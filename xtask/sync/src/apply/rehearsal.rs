//! What a `sync apply` comes to, worked out before the user's repository is touched.

use ggml_harness_reports::sheet::{Section, Sheet, counted};
use ggml_harness_reports::sync::Drift;
use ggml_harness_vocabulary::{Failure, Result, bail, ensure};

use super::commits::{CommitWriter, Conflict, Fate};
use super::journal::Journal;
use crate::drift;
use crate::pair::Pair;
use crate::scratch::{Change, Logged};
use crate::survey::{Survey, survey};

pub struct Rehearsal {
    /// In the scratch repository. After a conflict, its tree has the markers.
    pub commit: String,
    pub fates: Vec<(Logged, Fate)>,
    /// The files that `--take-upstream` replaced.
    repaired: Vec<Drift>,
    pub ending: Ending,
}

pub enum Ending {
    Complete,
    Conflict(Vec<Conflict>),
    /// The trees would not agree.
    Drifted(Vec<Drift>),
    /// Where the repository stands is not known.
    Unknown(Vec<String>),
}

impl Rehearsal {
    pub fn work_out(pair: &mut Pair, journal: &Journal) -> Result<Self> {
        let survey = survey(pair)?;
        let commit = journal.head.clone();
        let mut rehearsal =
            Self { commit, fates: Vec::new(), repaired: Vec::new(), ending: Ending::Complete };
        let Some(base) = survey.base.as_ref().filter(|_| survey.record.problems.is_empty()) else {
            return Ok(Self { ending: Ending::Unknown(survey.record.problems), ..rehearsal });
        };
        check_skips(pair, base, journal)?;
        let identity = pair.here.repository.git(["var", "GIT_COMMITTER_IDENT"]).text();
        let committer = identity
            .map_err(|_| Failure::usage("git does not know who you are: set user.name and user.email"))?;

        let mut writer = CommitWriter::start(pair, &committer);
        writer.take_since(base, journal)?;
        if writer.conflicts.is_empty() {
            writer.move_marker()?;
        }
        (rehearsal.commit, rehearsal.fates) = (writer.finish()?, writer.fates);
        if !writer.conflicts.is_empty() {
            return Ok(Self { ending: Ending::Conflict(writer.conflicts), ..rehearsal });
        }

        let (drift, repairs) = unexplained(pair, &rehearsal.commit, &survey)?;
        if journal.take_upstream && !drift.is_empty() {
            let mut writer = CommitWriter::start(pair, &committer);
            let (upstream, sender) = (&survey.record.upstream.name, pair.route.sender);
            let message = format!("sync : repair files that had drifted from {upstream} ({sender}/0)\n");
            writer.commit(&message, repairs)?;
            (rehearsal.commit, rehearsal.repaired) = (writer.finish()?, drift);
        } else if !drift.is_empty() {
            rehearsal.ending = Ending::Drifted(drift);
        }
        Ok(rehearsal)
    }

    pub fn describe(&self, pair: &Pair, journal: &Journal, dry_run: bool) -> String {
        let commits = self.fates.iter().map(|(commit, fate)| {
            let fate = match fate {
                Fate::Taken => "take",
                Fate::AlreadyHere => "already here",
                Fate::Skipped => "skip",
                Fate::Conflicts => "CONFLICT",
            };
            [fate.to_owned(), format!("{:.10}", commit.id), commit.subject.clone()]
        });
        let mut sections = vec![
            Section::new("Upstream commits", &["action", "commit", "subject"], commits),
            Section::drift("Replaced with upstream's", &self.repaired),
        ];
        let headline = match &self.ending {
            Ending::Complete => self.summary(pair, journal, dry_run),
            Ending::Conflict(conflicts) => {
                let files = conflicts.iter().map(|one| [one.path.clone()]);
                sections.push(Section::new("Conflicts", &["file"], files));
                let commit = self.fates.last().map_or("", |(commit, _)| &commit.id);
                match dry_run {
                    true => format!("The sync would stop at a conflict in {commit:.10}."),
                    false => format!(
                        "Stopped at a conflict; the branch has not moved. Resolve it, `git add` the files and run \
                         `sync apply --continue`.\nOr run `sync apply --continue --skip {commit:.10}`, or `sync apply --abort`."
                    ),
                }
            }
            Ending::Drifted(drift) => {
                sections = vec![Section::drift("Would still differ from upstream", drift)];
                "The trees would not agree, so the branch and the marker have not moved. --take-upstream replaces \
                 these files with upstream's; `ignore` in a layout file keeps them."
                    .to_owned()
            }
            Ending::Unknown(problems) => {
                sections.push(Section::problems(problems));
                "The state cannot be known, so nothing was changed.".to_owned()
            }
        };
        let facts =
            vec![("upstream", format!("{} at {:.10}", journal.upstream.display(), journal.upstream_commit))];
        Sheet { headline, facts, sections }.terminal()
    }

    fn summary(&self, pair: &Pair, journal: &Journal, dry_run: bool) -> String {
        let taken = counted(self.fates.iter().filter(|(_, fate)| *fate == Fate::Taken).count(), "commit");
        let upstream = &journal.upstream_commit;
        match (dry_run, pair.route.is_submodule) {
            _ if self.commit == journal.head => "Up to date.".to_owned(),
            (true, true) => format!("The submodule would move to {upstream:.10}."),
            (false, true) => format!("The submodule is now at {upstream:.10}; run `git submodule update`."),
            (true, false) => format!("The sync would take {taken}, and the trees would agree."),
            (false, false) => format!("Took {taken}. The library agrees with upstream at {upstream:.10}."),
        }
    }
}

fn check_skips(pair: &Pair, base: &str, journal: &Journal) -> Result<()> {
    if journal.skip.is_empty() {
        return Ok(());
    }
    let pending = pair.ids(base, &pair.upstream.commit)?;
    if let Some(commit) = journal.skip.iter().find(|commit| !pending.contains(*commit)) {
        bail!(Usage, "--skip {commit:.10} is not among the commits after the marker");
    }
    // The commit that moves the marker is where a skip is recorded.
    ensure!(pair.route.marker_file.is_some(), Usage, "--skip needs a copy with a marker file");
    Ok(())
}

/// The drift that nothing explains once the repository is at `commit`, and the changes that end it.
fn unexplained(pair: &mut Pair, commit: &str, survey: &Survey) -> Result<(Vec<Drift>, Vec<Change>)> {
    if pair.route.is_submodule {
        return Ok(Default::default());
    }
    pair.move_to(commit)?;
    let tip = &pair.upstream.commit;
    let (changes, _ignored) = drift::compare(pair, tip)?;
    let drift = drift::explain(pair, tip, &changes, &survey.queue, survey.reverse_marker.as_deref())?;
    let unexplained = drift.into_iter().zip(changes).filter(|(drift, _)| !drift.explained);
    let undone = |Change { path, before, after }| Change { path, before: after, after: before };
    Ok(unexplained.map(|(drift, change)| (drift, undone(change))).unzip())
}
