//! Progress on stderr: a bar on a terminal, and a plain line now and then anywhere else.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ggml_harness_backends::context::Observer;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const LINE_INTERVAL: Duration = Duration::from_secs(15);

/// Shows one step at a time. [`Observer::advance`] with a new label starts the next.
#[derive(Default)]
pub struct Progress {
    step: Mutex<Option<Step>>,
    keeps_off_stdout: AtomicBool,
}

struct Step {
    label: String,
    /// Hidden when stderr is not a terminal.
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    /// Ends the step and takes its bar off the screen. Call this before writing to stdout.
    pub fn clear(&self) {
        *self.step() = None;
    }

    /// From here on the lines of steps are only notes, since stdout is kept for a page or for JSON.
    pub fn keep_off_stdout(&self) {
        self.keeps_off_stdout.store(true, Ordering::Relaxed);
    }

    fn step(&self) -> std::sync::MutexGuard<'_, Option<Step>> {
        self.step.lock().unwrap_or_else(|error| error.into_inner())
    }
}

impl Observer for Progress {
    fn note(&self, text: &str) {
        match &*self.step() {
            Some(step) => step.bar.suspend(|| line(text)),
            None => line(text),
        }
    }

    fn report(&self, text: &str) {
        if self.keeps_off_stdout.load(Ordering::Relaxed) {
            return self.note(text);
        }
        self.clear();
        // A closed stdout shows when the command prints its result.
        let _ = writeln!(std::io::stdout(), "{text}");
    }

    fn advance(&self, label: &str, done: u64, total: u64) {
        let mut current = self.step();
        current.take_if(|step| step.label != label);
        let step = current.get_or_insert_with(|| Step::start(label));
        if !step.bar.is_hidden() {
            step.bar.update(|state| {
                state.set_len(total.max(1));
                state.set_pos(done);
            });
        } else if step.last_line.elapsed() >= LINE_INTERVAL {
            line(&format!("{label}: {done}/{total}"));
            step.last_line = Instant::now();
        }
    }
}

impl Step {
    fn start(label: &str) -> Self {
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {pos}/{len} {elapsed}");
        let bar = ProgressBar::new(1)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_message(label.to_owned())
            .with_finish(ProgressFinish::AndClear);
        if bar.is_hidden() {
            line(label);
        } else {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { label: label.to_owned(), bar, last_line: Instant::now() }
    }
}

/// A closed stderr is no reason to stop working.
pub fn line(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
