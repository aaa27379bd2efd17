//! `sync apply`. The commits are made and checked apart from the user's repository; its branch
//! moves once, as the last step.

mod checkout;
mod journal;
mod outcome;
mod replay;

use std::collections::BTreeSet;

use anyhow::Result;
use ggml_harness_reports::escape::line;

use self::checkout::{Checkout, some_of};
use self::journal::{Desk, Journal};
use self::outcome::{Ending, Outcome};
use super::git::{Repository, usage};
use super::pair::{Pair, PairArgs};
use super::scratch::{Files, Scratch, differences};
use crate::app::App;
use crate::exit::Exit;

const PAIR_OPTIONS: [&str; 4] = ["upstream", "upstream_rev", "layout", "dry_run"];

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pair: PairArgs,
    /// Leave these upstream commits out, with commas between them (repeatable)
    #[arg(long, value_name = "COMMITS", value_delimiter = ',')]
    skip: Vec<String>,
    /// Add a commit that gives upstream's version to each file with unexplained drift
    #[arg(long)]
    take_upstream: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on after resolving a conflict and `git add`, or after an interruption
    #[arg(long = "continue", conflicts_with_all = PAIR_OPTIONS)]
    resume: bool,
    /// Put the files back as they were before the sync
    #[arg(long, conflicts_with_all = PAIR_OPTIONS, conflicts_with_all = ["resume", "skip", "take_upstream"])]
    abort: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let open = || Repository::given_or_current(args.pair.repo.as_deref());
    let repository = open()?;
    if repository.bare {
        return Err(usage(format!(
            "{} has no working tree, which `sync apply` needs",
            repository.root.display()
        )));
    }
    let desk = Desk::take(&repository)?;
    let sync =
        Sync { app, checkout: Checkout { repository: &repository, folder: &desk.folder }, desk: &desk };
    sync.checkout.refuse_if_busy()?;
    let (mut pair, mut journal) = match (desk.read()?, args.resume || args.abort) {
        (None, true) => return Err(usage("no sync is in progress")),
        (Some(_), false) => {
            return Err(usage("a sync is in progress: run `sync apply --continue` or `--abort`"));
        }
        (None, false) => {
            sync.refuse_if_dirty()?;
            let pair = args.pair.open(app, open()?, "HEAD")?;
            let journal = sync.begin(&pair)?;
            (pair, journal)
        }
        (Some(mut journal), true) => {
            if sync.ends_at_once(&mut journal, args.abort)? {
                desk.clear()?;
                return Ok(Exit::Passed);
            }
            let upstream =
                (Repository::at(&journal.upstream, "the upstream")?, journal.upstream_commit.as_str());
            (Pair::new((open()?, &journal.head), upstream, Some(journal.layout.clone()))?, journal)
        }
    };
    journal.take_upstream |= args.take_upstream;
    for commit in args.skip.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        journal.skip.insert(pair.upstream.repository.commit(commit)?);
    }
    sync.take_resolution(&pair.scratch, &mut journal)?;

    let outcome = Outcome::work_out(&mut pair, &journal)?;
    app.context.stop_if_cancelled()?;
    let has_work = match outcome.ending {
        Ending::Complete => args.resume || outcome.commit != journal.head,
        Ending::Conflict(_) => true,
        Ending::Drifted(_) | Ending::Unknown(_) => false,
    };
    if has_work && !args.dry_run {
        sync.carry_out(&pair, &mut journal, &outcome)?;
    }
    app.print(outcome.describe(&pair, &journal, args.dry_run))?;
    Ok(if matches!(outcome.ending, Ending::Complete) { Exit::Passed } else { Exit::Findings })
}

struct Sync<'a> {
    app: &'a App,
    checkout: Checkout<'a>,
    desk: &'a Desk,
}

impl Sync<'_> {
    fn refuse_if_dirty(&self) -> Result<()> {
        let paths: Vec<_> = self.checkout.status()?.iter().map(|line| line[3..].to_owned()).collect();
        if !paths.is_empty() {
            return Err(usage(format!("there are uncommitted changes; commit or stash {}", some_of(&paths))));
        }
        Ok(())
    }

    fn begin(&self, pair: &Pair) -> Result<Journal> {
        Ok(Journal {
            format: journal::FORMAT,
            head: pair.here.commit.clone(),
            branch: self.checkout.branch()?,
            upstream: pair.upstream.repository.root.clone(),
            upstream_commit: pair.upstream.commit.clone(),
            layout: pair.route.layout.clone(),
            ..Journal::default()
        })
    }

    /// Aborts if that is asked for, or finds that only the journal was left to remove.
    fn ends_at_once(&self, journal: &mut Journal, abort: bool) -> Result<bool> {
        let repository = self.checkout.repository;
        let head = repository.commit("HEAD")?;
        let has_moved = head != journal.head || self.checkout.branch()? != journal.branch;
        let message = match (has_moved, abort) {
            _ if journal.result.as_ref() == Some(&head) => {
                format!("The sync had already finished. It began at {:.10}.", journal.head)
            }
            (false, false) => return Ok(false),
            (true, false) => {
                let head = &journal.head;
                let advice = format!("go back with `git reset --soft {head:.10}`, or give up with --abort");
                return Err(usage(format!("HEAD has moved since the sync began: {advice}")));
            }
            (true, true) => {
                "HEAD has moved, so the sync is forgotten and the files are left alone.".to_owned()
            }
            (false, true) => {
                self.rewind(&Scratch::over(&[repository])?, journal)?;
                "The sync is undone.".to_owned()
            }
        };
        self.app.print(message)?;
        Ok(true)
    }

    /// Takes what is staged as the commit that conflicted, unless that one is now skipped.
    fn take_resolution(&self, scratch: &Scratch, journal: &mut Journal) -> Result<()> {
        let Some((commit, conflicts)) =
            journal.stopped_at.clone().filter(|(id, _)| !journal.skip.contains(id))
        else {
            return Ok(());
        };
        let is_unstaged = |line: &&String| line.as_bytes()[1] != b' ';
        let unstaged: Vec<_> =
            self.checkout.status()?.iter().filter(is_unstaged).map(|line| line[3..].to_owned()).collect();
        if !unstaged.is_empty() {
            return Err(usage(format!("resolve and `git add` these first: {}", some_of(&unstaged))));
        }
        let tree = self.checkout.staged_tree()?;
        let marked = self.checkout.with_markers(&conflicts, &scratch.files(&tree)?);
        if !marked.is_empty() {
            return Err(usage(format!("conflict markers remain in {}", some_of(&marked))));
        }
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
        let is_unmerged = |line: &&String| line[..2].contains('U') || ["AA", "DD"].contains(&&line[..2]);
        paths.extend(self.checkout.status()?.iter().filter(is_unmerged).map(|line| line[3..].to_owned()));
        if let Some(kept) = self.checkout.rescue(&paths, &trees)? {
            self.app.print(format_args!(
                "Files that had been edited are kept in {}",
                line(&kept.to_string_lossy())
            ))?;
        }
        journal.stopped_at = None;
        self.desk.write(journal)?;
        self.checkout.force(&paths, &trees[0], &[])?;
        journal.shown.clear();
        self.desk.write(journal)
    }

    fn carry_out(&self, pair: &Pair, journal: &mut Journal, outcome: &Outcome) -> Result<()> {
        let (scratch, repository) = (&pair.scratch, self.checkout.repository);
        let conflicts = if let Ending::Conflict(conflicts) = &outcome.ending { &conflicts[..] } else { &[] };
        let mut wanted = format!("{}\n^{}\n", outcome.commit, journal.head);
        wanted.extend(
            conflicts
                .iter()
                .flat_map(|conflict| &conflict.sides)
                .flatten()
                .map(|side| format!("{}\n", side.id)),
        );
        let options = ["--revs", "--thin", "--stdout", "--quiet", "--window=0", "--compression=1"];
        let pack = scratch.git(["pack-objects"]).args(options).input(wanted).bytes()?;
        repository.git(["index-pack", "--stdin", "--fix-thin"]).input(pack).bytes()?;

        self.rewind(scratch, journal)?;
        let (head, files) = (scratch.files(&journal.head)?, scratch.files(&outcome.commit)?);
        self.checkout.refuse_if_in_the_way(&head, &outcome.commit, &files)?;
        self.app.context.stop_if_cancelled()?;
        journal.shown = vec![outcome.commit.clone()];
        journal.result = conflicts.is_empty().then(|| outcome.commit.clone());
        self.desk.write(journal)?;
        let finish = |journal: &mut Journal| {
            self.checkout.force(&changed_paths(&head, &files), &files, conflicts)?;
            if let Some((commit, _)) = outcome.fates.last().filter(|_| !conflicts.is_empty()) {
                let paths = conflicts.iter().map(|conflict| conflict.path.clone()).collect();
                journal.stopped_at = Some((commit.id.clone(), paths));
                return self.desk.write(journal);
            }
            let reason = format!("sync apply: {}", journal.upstream_commit);
            repository.git(["update-ref", "-m", &reason, "HEAD", &outcome.commit, &journal.head]).bytes()?;
            self.desk.clear()
        };
        finish(journal).map_err(|error| {
            error.context("the sync is unfinished; run `sync apply --continue` or `--abort`")
        })
    }
}

fn changed_paths(before: &Files, after: &Files) -> BTreeSet<String> {
    differences(before, after).into_iter().map(|change| change.path).collect()
}
