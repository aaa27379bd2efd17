//! `sync apply`. The commits are made and checked apart from the user's repository; its branch
//! moves once, as the last step.

mod commits;
mod journal;
mod rehearsal;
mod working_tree;

use std::collections::BTreeSet;

use ggml_harness_backends::context::Context;
use ggml_harness_reports::escape::line;
use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{During, Result, bail, ensure};

use self::journal::{Desk, Journal};
use self::rehearsal::{Ending, Rehearsal};
use self::working_tree::{WorkingTree, some_of};
use super::pair::{Pair, Repositories};
use super::scratch::{Files, Scratch, differences};

pub struct ApplyOptions {
    pub action: Action,
    /// Upstream commits to leave out.
    pub skip: Vec<String>,
    /// Whether files with unexplained drift get upstream's version.
    pub take_upstream: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Begin,
    Continue,
    Abort,
}

pub struct Applied {
    /// What happened, for a terminal.
    pub description: String,
    /// Nothing is left for the user to do.
    pub is_complete: bool,
}

/// Takes upstream's commits in, and moves the marker once the trees agree.
pub fn apply(context: &Context, repositories: &Repositories, options: &ApplyOptions) -> Result<Applied> {
    let repository = repositories.receiver()?;
    let root = repository.root.display();
    ensure!(!repository.bare, Usage, "{root} has no working tree, which `sync apply` needs");
    let desk = Desk::take(&repository)?;
    let working_tree = WorkingTree { repository: &repository, folder: &desk.folder };
    let sync = Applier { context, working_tree, desk: &desk };
    sync.working_tree.refuse_if_busy()?;
    let (mut pair, mut journal) = match (desk.read()?, options.action != Action::Begin) {
        (None, true) => bail!(Usage, "no sync is in progress"),
        (Some(_), false) => bail!(Usage, "a sync is in progress: run `sync apply --continue` or `--abort`"),
        (None, false) => sync.begin(repositories)?,
        (Some(mut journal), true) => {
            if let Some(description) = sync.ends_at_once(&mut journal, options.action == Action::Abort)? {
                desk.clear()?;
                return Ok(Applied { description, is_complete: true });
            }
            let upstream = (Repository::at(&journal.upstream, "the upstream")?, &*journal.upstream_commit);
            let here = (repositories.receiver()?, journal.head.as_str());
            (Pair::new(here, upstream, Some(journal.layout.clone()))?, journal)
        }
    };
    journal.take_upstream |= options.take_upstream;
    for commit in options.skip.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        journal.skip.insert(pair.upstream.repository.commit(commit)?);
    }
    sync.take_resolution(&pair.scratch, &mut journal)?;

    let rehearsal = Rehearsal::work_out(&mut pair, &journal)?;
    context.stop_if_cancelled()?;
    let has_work = match rehearsal.ending {
        Ending::Complete => options.action == Action::Continue || rehearsal.commit != journal.head,
        Ending::Conflict(_) => true,
        Ending::Drifted(_) | Ending::Unknown(_) => false,
    };
    if has_work && !options.dry_run {
        sync.carry_out(&pair, &mut journal, &rehearsal)?;
    }
    let description = rehearsal.describe(&pair, &journal, options.dry_run);
    Ok(Applied { description, is_complete: matches!(rehearsal.ending, Ending::Complete) })
}

struct Applier<'a> {
    context: &'a Context,
    working_tree: WorkingTree<'a>,
    desk: &'a Desk,
}

impl Applier<'_> {
    fn begin(&self, repositories: &Repositories) -> Result<(Pair, Journal)> {
        let dirty = some_of(&self.working_tree.changed(|_| true)?);
        ensure!(dirty.is_empty(), Usage, "there are uncommitted changes; commit or stash {dirty}");
        let pair = repositories.open(self.context, "HEAD")?;
        let journal = Journal {
            format: journal::FORMAT,
            head: pair.here.commit.clone(),
            branch: self.working_tree.branch()?,
            upstream: pair.upstream.repository.root.clone(),
            upstream_commit: pair.upstream.commit.clone(),
            layout: pair.route.layout.clone(),
            ..Journal::default()
        };
        Ok((pair, journal))
    }

    /// Aborts if that is asked for, or finds that only the journal was left to remove, and says which.
    fn ends_at_once(&self, journal: &mut Journal, abort: bool) -> Result<Option<String>> {
        let repository = self.working_tree.repository;
        let head = repository.commit("HEAD")?;
        let has_moved = head != journal.head || self.working_tree.branch()? != journal.branch;
        let began = journal.head.clone();
        if journal.result.as_ref() == Some(&head) {
            return Ok(Some(format!("The sync had already finished. It began at {began:.10}.")));
        } else if !abort {
            let advice = format!("go back with `git reset --soft {began:.10}`, or give up with --abort");
            ensure!(!has_moved, Usage, "HEAD has moved since the sync began: {advice}");
            return Ok(None);
        } else if has_moved {
            return Ok(Some("HEAD has moved, so the sync is forgotten and the files are left alone.".into()));
        }
        self.rewind(&Scratch::over(&[repository])?, journal)?;
        Ok(Some("The sync is undone.".into()))
    }

    /// Takes what is staged as the commit that conflicted, unless that one is now skipped.
    fn take_resolution(&self, scratch: &Scratch, journal: &mut Journal) -> Result<()> {
        let stopped_at = journal.stopped_at.clone().filter(|(id, _)| !journal.skip.contains(id));
        let Some((commit, conflicts)) = stopped_at else { return Ok(()) };
        let unstaged = self.working_tree.changed(|status| !status.ends_with(' '))?;
        ensure!(unstaged.is_empty(), Usage, "resolve and `git add` these first: {}", some_of(&unstaged));
        let tree = self.working_tree.staged_tree()?;
        let marked = self.working_tree.with_markers(&conflicts, &scratch.files(&tree)?);
        ensure!(marked.is_empty(), Usage, "conflict markers remain in {}", some_of(&marked));
        journal.shown.push(tree.clone());
        journal.resolved.insert(commit, tree);
        Ok(())
    }

    /// Puts back every file that the sync may have changed.
    fn rewind(&self, scratch: &Scratch, journal: &mut Journal) -> Result<()> {
        if journal.shown.is_empty() {
            return Ok(());
        }
        let trees = std::iter::once(&journal.head).chain(&journal.shown);
        let trees: Vec<Files> = trees.map(|tree| scratch.files(tree)).collect::<Result<_>>()?;
        let mut paths: BTreeSet<_> = trees.iter().flat_map(|tree| changed_paths(&trees[0], tree)).collect();
        // A conflict over a deletion leaves the file as it was, and unmerged.
        let is_unmerged = |status: &str| status.contains('U') || ["AA", "DD"].contains(&status);
        paths.extend(self.working_tree.changed(is_unmerged)?);
        if let Some(kept) = self.working_tree.rescue(&paths, &trees)? {
            let kept = line(&kept.to_string_lossy());
            self.context.observer.report(&format!("Files that had been edited are kept in {kept}"));
        }
        journal.stopped_at = None;
        self.desk.write(journal)?;
        self.working_tree.force(&paths, &trees[0], &[])?;
        journal.shown.clear();
        self.desk.write(journal)
    }

    fn carry_out(&self, pair: &Pair, journal: &mut Journal, rehearsal: &Rehearsal) -> Result<()> {
        let (scratch, repository) = (&pair.scratch, self.working_tree.repository);
        let conflicts =
            if let Ending::Conflict(conflicts) = &rehearsal.ending { &conflicts[..] } else { &[] };
        let mut wanted = format!("{}\n^{}\n", rehearsal.commit, journal.head);
        let sides = conflicts.iter().flat_map(|conflict| &conflict.sides).flatten();
        wanted.extend(sides.map(|side| format!("{}\n", side.id)));
        let options = ["--revs", "--thin", "--stdout", "--quiet", "--window=0", "--compression=1"];
        let pack = scratch.git(["pack-objects"]).args(options).input(wanted).bytes()?;
        repository.git(["index-pack", "--stdin", "--fix-thin"]).input(pack).bytes()?;

        self.rewind(scratch, journal)?;
        let (head, files) = (scratch.files(&journal.head)?, scratch.files(&rehearsal.commit)?);
        self.working_tree.refuse_if_in_the_way(&head, &rehearsal.commit, &files)?;
        self.context.stop_if_cancelled()?;
        journal.shown = vec![rehearsal.commit.clone()];
        journal.result = conflicts.is_empty().then(|| rehearsal.commit.clone());
        self.desk.write(journal)?;
        let finish = |journal: &mut Journal| {
            self.working_tree.force(&changed_paths(&head, &files), &files, conflicts)?;
            if let Some((commit, _)) = rehearsal.fates.last().filter(|_| !conflicts.is_empty()) {
                let paths = conflicts.iter().map(|conflict| conflict.path.clone()).collect();
                journal.stopped_at = Some((commit.id.clone(), paths));
                return self.desk.write(journal);
            }
            let reason = format!("sync apply: {}", journal.upstream_commit);
            let update = ["update-ref", "-m", &reason, "HEAD", &rehearsal.commit, &journal.head];
            repository.git(update).bytes()?;
            self.desk.clear()
        };
        finish(journal).during(|| "the sync is unfinished; run `sync apply --continue` or `--abort`")
    }
}

fn changed_paths(before: &Files, after: &Files) -> BTreeSet<String> {
    differences(before, after).into_iter().map(|change| change.path).collect()
}
