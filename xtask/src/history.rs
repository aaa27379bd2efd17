//! `history`: past comparisons, kept in a folder or on a data branch.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use ggml_harness_backends::source::Origin;
use ggml_harness_reports::bench::{BenchRecord, history};
use ggml_harness_reports::escape::{line, without_credentials};
use ggml_harness_reports::sheet::counted;
use ggml_harness_vocabulary::failure::Failure;

use crate::app::App;
use crate::exit::Exit;
use crate::sync::git::{Git, trimmed};

/// A push is only tried again after another writer's has succeeded, so this many can write at once.
const MOST_PUSHES: u32 = 20;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Add comparisons that `bench` wrote
    Add {
        /// A folder, or URL@branch. Either is made if it is missing
        #[arg(value_name = "PLACE")]
        place: PathBuf,
        /// Folders that `bench` wrote, or their bench.json files
        #[arg(required = true, value_name = "DIR")]
        records: Vec<PathBuf>,
    },
    /// Print the --source of the newest comparison, or nothing if there is none
    Last {
        /// A folder, or URL@branch
        #[arg(value_name = "PLACE")]
        place: PathBuf,
    },
}

pub fn run(app: &App, command: &Command) -> Result<Exit> {
    match command {
        Command::Add { place, records } => {
            let place = Place::parse(place)?;
            let records = records.iter().map(|path| BenchRecord::load(path)).collect::<Result<Vec<_>>>();
            let all = place.append(&records.map_err(usage)?)?;
            app.print(format_args!("the history has {}", counted(all.len(), "record")))?;
        }
        Command::Last { place } => {
            if let Some(source) =
                Place::parse(place)?.read()?.pop().and_then(|record| record.candidate.argument)
            {
                app.print(line(&source))?;
            }
        }
    }
    Ok(Exit::Passed)
}

pub fn usage(error: anyhow::Error) -> Failure {
    Failure::Usage(format!("{error:#}"))
}

pub enum Place {
    Folder(PathBuf),
    Branch { url: String, branch: String },
}

impl Place {
    pub fn parse(argument: &Path) -> Result<Self> {
        let text = argument.to_string_lossy();
        if argument.is_dir() || !(argument.exists() || text.contains('@') || text.contains("://")) {
            return Ok(Self::Folder(argument.to_owned()));
        }
        match Origin::parse(argument) {
            Ok(Origin::Git { url, revision }) => Ok(Self::Branch { url, branch: revision }),
            _ => Err(Failure::Usage(format!(
                "{} is no history: give a folder or URL@branch",
                without_credentials(&text)
            ))
            .into()),
        }
    }

    pub fn read(&self) -> Result<Vec<BenchRecord>> {
        match self {
            Self::Folder(folder) => Ok(history::read(folder).map_err(usage)?),
            Self::Branch { url, branch } => {
                Ok(history::read(Checkout::of(url, branch)?.folder.path()).map_err(usage)?)
            }
        }
    }

    /// Gives the whole history as it then is.
    pub fn append(&self, records: &[BenchRecord]) -> Result<Vec<BenchRecord>> {
        let add_to = |folder: &Path| -> Result<_> {
            records.iter().try_for_each(|record| history::append(folder, record))?;
            Ok(history::read(folder).map_err(usage)?)
        };
        let (url, branch) = match self {
            Self::Folder(folder) => return add_to(folder),
            Self::Branch { url, branch } => (url, branch),
        };
        let (mut checkout, mut pushes) = (Checkout::of(url, branch)?, 1);
        loop {
            let all = add_to(checkout.folder.path())?;
            let Err(error) = checkout.push() else { return Ok(all) };
            // The winner of a race may still hold the branch's lock.
            std::thread::sleep(Duration::from_millis(200) * pushes);
            let newer = Checkout::of(url, branch)?;
            if newer.tip == checkout.tip || pushes == MOST_PUSHES {
                return Err(error);
            }
            (checkout, pushes) = (newer, pushes + 1);
        }
    }
}

/// The tip of a data branch, in a repository of its own that is thrown away.
struct Checkout<'a> {
    folder: tempfile::TempDir,
    url: &'a str,
    reference: String,
    /// Nothing if there is no such branch yet.
    tip: Option<String>,
}

impl<'a> Checkout<'a> {
    fn of(url: &'a str, branch: &str) -> Result<Self> {
        let mut checkout =
            Self { folder: tempfile::tempdir()?, url, reference: format!("refs/heads/{branch}"), tip: None };
        checkout.git(&["init", "--quiet"])?;
        if !checkout.git(&["ls-remote", "data", &checkout.reference])?.is_empty() {
            checkout.git(&["fetch", "--quiet", "--depth=1", "data", &checkout.reference])?;
            checkout.git(&["checkout", "--quiet", "FETCH_HEAD"])?;
            checkout.tip = Some(checkout.git(&["rev-parse", "HEAD"])?);
        }
        Ok(checkout)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        // The URL may hold a token, and other users can read a command line.
        let settings = ["--config-env=remote.data.url=GGML_HARNESS_URL", "-c", "core.autocrlf=false"];
        let mut git = Git::new(self.folder.path(), settings).args(arguments);
        git.command.envs([("GGML_HARNESS_URL", self.url), ("GIT_TERMINAL_PROMPT", "0")]);
        let output = git.output()?;
        if output.status.success() {
            return Ok(trimmed(&output.stdout));
        }
        let shown = without_credentials(self.url);
        Err(anyhow!(
            "git {} failed for {shown}: {}",
            arguments[0],
            trimmed(&output.stderr).replace(self.url, &shown)
        ))
    }

    /// Never forced: it fails if the branch has moved.
    fn push(&self) -> Result<()> {
        self.git(&["add", "--force", history::RECORDS])?;
        if self.git(&["status", "--porcelain"])?.is_empty() {
            return Ok(());
        }
        let author = ["-c", "user.name=ggml-harness", "-c", "user.email=ggml-harness@invalid"];
        self.git(
            &[&author[..], &["commit", "--quiet", "--no-gpg-sign", "--message=Add benchmark records"]]
                .concat(),
        )?;
        self.git(&["push", "--quiet", "data", &format!("HEAD:{}", self.reference)]).map(drop)
    }
}
