//! A worker that dies or hangs, and a run that is stopped.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::run::{Run, command};

fn children(id: u32) -> Vec<u32> {
    let tasks = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists: String =
        tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

/// Its name and state.
fn status(id: u32) -> Option<(String, char)> {
    let text = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let (name, rest) = text.split_once(" (")?.1.rsplit_once(") ")?;
    Some((name.to_owned(), rest.chars().next()?))
}

fn signal(name: &str, id: u32) {
    assert!(
        Command::new("sh").args(["-c", "kill -s $0 $1", name, &id.to_string()]).status().unwrap().success()
    );
}

fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> T {
    // The first run on a machine builds ggml.
    let deadline = Instant::now() + Duration::from_secs(900);
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(Instant::now() < deadline),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A run that lasts until it is stopped.
struct Endless {
    process: Child,
    folder: TempDir,
}

impl Endless {
    fn start() -> Self {
        let (mut conform, folder) = command("conform -o NEG -j 1 --budget 15m --timeout 3s", &[]);
        Self { process: conform.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), folder }
    }

    /// The process that computes, once it has worked so long that the probing of cells is over.
    fn busy_worker(&self, other_than: u32) -> u32 {
        let is_busy = |id: &u32| {
            let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
            let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().unwrap());
            *id != other_than
                && status(*id).is_some_and(|(name, _)| name == "worker")
                && ticks.sum::<u32>() >= 20
        };
        wait_for(|| children(self.process.id()).into_iter().flat_map(children).find(is_busy))
    }

    fn stop(self) -> Run {
        signal("INT", self.process.id());
        let output = self.process.wait_with_output().unwrap();
        Run {
            folder: self.folder,
            status: output.status.code(),
            text: String::from_utf8(output.stdout).unwrap(),
        }
    }
}

#[test]
fn a_crash_and_a_hang_are_findings_and_the_run_goes_on() {
    let run = Endless::start();
    let first = run.busy_worker(0);
    let parent_of =
        |id| children(run.process.id()).into_iter().find(|parent| children(*parent).contains(&id));
    let first_parent = parent_of(first);
    signal("KILL", first);
    let second = run.busy_worker(first);
    assert_ne!(parent_of(second), first_parent, "a pipe that may hold half a frame is used again");
    signal("STOP", second);
    run.busy_worker(second);

    let findings = run.stop().gave(130, "").findings();
    let has = |verdict: &str, text: &str| {
        findings.iter().any(|f| {
            f["verdict"] == verdict && f["phase"].is_string() && f["message"].to_string().contains(text)
        })
    };
    assert!(has("crash", "SIGKILL") && has("hang", "no answer within 3s"), "{findings:?}");
}

#[test]
fn ctrl_c_leaves_no_process_and_writes_the_results_so_far() {
    let run = Endless::start();
    let worker = run.busy_worker(0);
    let processes = [children(run.process.id()), vec![worker]].concat();

    let record = run.stop().gave(130, "nterrupted").record();
    assert!(record["interrupted"] == true && record["totals"]["pass"].as_u64().unwrap() > 0);
    wait_for(|| processes.iter().all(|id| status(*id).is_none_or(|(_, state)| state == 'Z')).then_some(()));
}
