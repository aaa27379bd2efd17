//! The functions that a worker dies in. Thousands of cases of a run abort, so only a second execution asks for them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use addr2line::Loader;
use ggml_harness_vocabulary::{Program, Result};
use itertools::Itertools;
use regex::regex;

use super::{Launch, Worker};
use crate::cancel::Cancel;

const MOST_FRAMES: usize = 16;

/// Runs the programs in order, and gives the frames in which the last one dies, the innermost first.
/// There are none if it does not die again, or if the system is not Linux with glibc.
pub fn backtrace(
    launch: &Launch,
    device: &str,
    programs: &[Program],
    timeout: Duration,
    cancel: &Cancel,
) -> Result<Vec<String>> {
    let mut launch = launch.clone();
    launch.options.push("--backtrace".into());
    // A sanitizer would exit with no signal.
    for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"] {
        let own = launch.env.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone());
        let mut value: OsString = own.or_else(|| std::env::var_os(name)).unwrap_or_default();
        value.push(":abort_on_error=1");
        launch.env.push((name.to_owned(), value));
    }
    let mut worker = Worker::new(&launch, device, timeout, cancel);
    for program in programs {
        worker.last_words.clear();
        worker.run(program)?;
    }
    Ok(in_ggml(frames(&worker.last_words)))
}

struct Frame {
    function: String,
    /// The file and line of the source, or else the library.
    place: String,
    is_in_runtime: bool,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn frames(log: &str) -> Vec<Frame> {
    let (mut loaders, mut frames) = (HashMap::new(), Vec::new());
    for (_, [address, file]) in
        regex!(r"(?m)^frame ([0-9a-f]{1,16}) (.+)$").captures_iter(log).map(|it| it.extract())
    {
        let address = u64::from_str_radix(address, 16).expect("it has at most 16 digits");
        let loader = loaders.entry(file).or_insert_with(|| Loader::new(Path::new(file)).ok()).as_ref();
        let is_in_runtime = regex!(r"^lib(c|stdc\+\+|gcc_s|pthread|[a-z]+san)[.-]").is_match(file_name(file));
        let mut inlined = loader.and_then(|loader| with_lines(loader, address)).unwrap_or_default();
        if inlined.is_empty() {
            // In a stripped library the nearest symbol may be another function's.
            let symbol = loader
                .filter(|it| it.get_section_range(b".symtab").is_some())
                .and_then(|it| it.find_symbol(address));
            let function = symbol.map(|name| addr2line::demangle_auto(name.into(), None).into_owned());
            inlined.push((function.unwrap_or(format!("{address:#x}")), file_name(file).to_owned()));
        }
        frames.extend(inlined.into_iter().map(|(function, place)| Frame { function, place, is_in_runtime }));
    }
    frames
}

/// The function at an address and those that it is inlined in, if the file has debugging information.
fn with_lines(loader: &Loader, address: u64) -> Option<Vec<(String, String)>> {
    let (mut frames, mut found) = (loader.find_frames(address).ok()?, Vec::new());
    while let Some(frame) = frames.next().ok()? {
        let location = frame.location?;
        let place = format!("{}:{}", file_name(location.file?), location.line?);
        found.push((frame.function?.demangle().ok()?.into_owned(), place));
    }
    Some(found)
}

/// Without the frames that only report the death, and those of the worker around ggml.
fn in_ggml(frames: Vec<Frame>) -> Vec<String> {
    let reporter = frames.iter().position(|frame| frame.function == "ggml_abort");
    let start =
        reporter.map_or_else(|| frames.iter().take_while(|frame| frame.is_in_runtime).count(), |at| at + 1);
    let outermost =
        frames.iter().rposition(|frame| frame.function.starts_with("ggml_") || frame.place.contains("ggml"));
    let end = outermost.filter(|&at| at >= start).map_or(frames.len(), |at| at + 1);
    let line = |Frame { function, place, .. }: &Frame| {
        let name = function.replace("(anonymous namespace)::", "");
        format!("{} ({place})", name.split('(').next().unwrap_or_default())
    };
    frames[start..end].iter().map(line).dedup().take(MOST_FRAMES).collect()
}
