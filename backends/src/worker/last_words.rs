//! Reads from a worker's log why a program was cut short.

use ggml_harness_vocabulary::{Death, Outcome, Phase};
use regex::regex;

pub(super) fn died(phase: Phase, status: &str, log: &str) -> Outcome {
    let death = |message| Death { message, phase: Some(phase), fatal: true };
    match assertion(log) {
        Some(message) if phase == Phase::Construct => Outcome::Refused { message },
        Some(message) => Outcome::Abort(death(message)),
        None => {
            // qemu adds a line that only repeats the status.
            let is_news = |line: &&str| !line.trim().is_empty() && !line.starts_with("qemu: uncaught");
            let lines: Vec<&str> = log.lines().filter(is_news).collect();
            let sanitizer = lines.iter().find(|line| line.starts_with("SUMMARY:"));
            let sanitizer = sanitizer.map(|line| without_folder(line));
            let said = sanitizer.as_deref().or(lines.last().copied());
            let said = said.map_or(String::new(), |line| format!(": {line}"));
            Outcome::Crash(death(format!("{status}{said}")))
        }
    }
}

/// The line of the log that has `text`, and the next, where a tool gives its reason.
pub(super) fn complaint(text: &str, log: &str) -> Option<String> {
    let lines = log.lines().skip_while(|line| !line.contains(text)).take(2).map(str::trim);
    let lines = Some(Vec::from_iter(lines).join("\n")).filter(|lines| !lines.is_empty())?;
    Some(without_addresses(&lines))
}

fn without_addresses(text: &str) -> String {
    regex!(r"0x[0-9a-fA-F]{6,}").replace_all(text, "0x...").into_owned()
}

/// A sanitizer names a file by its place in the cache, which differs by machine.
fn without_folder(summary: &str) -> String {
    match (summary.split_once(" /"), summary.rsplit_once('/')) {
        (Some((before, _)), Some((_, after))) => format!("{before} {after}"),
        _ => summary.to_owned(),
    }
}

/// The first `file:line: text` that `ggml_abort` printed, less the folder, which differs by machine.
pub(super) fn assertion(log: &str) -> Option<String> {
    let assertion = regex!(r"[A-Za-z0-9_.-]+\.(?:c|cpp|h|hpp|cu|cuh|m):[0-9]+: [^\r\n]*");
    let found = assertion.find(log)?;
    let cause = driver_words(&log[..found.start()]).filter(|_| found.as_str().ends_with(" error"));
    Some(format!("{}{}", found.as_str(), cause.unwrap_or_default()))
}

/// CUDA, HIP and SYCL abort with only "CUDA error" or the like, and log the cause just before.
/// Addresses and the device's number are left out, since they would split one fault into many.
fn driver_words(log: &str) -> Option<String> {
    let logged = regex!(r"(?m)^\w+ error: ([^\r\n]+)\r?\n.*in function (\S+)");
    let (_, [words, function]) = logged.captures_iter(log).last()?.extract();
    Some(format!(": {}, in function {function}", without_addresses(words)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "note\n/a b/src/ops.cpp:12: GGML_ASSERT(n > 0) failed\r\n/a b/src/ops.cpp:99: later\n";

    #[test]
    fn an_abort_keeps_the_first_message_without_its_folder() {
        let Outcome::Abort(death) = died(Phase::Compute, "signal 6", LOG) else { panic!() };
        assert_eq!(death.message, "ops.cpp:12: GGML_ASSERT(n > 0) failed");
    }

    #[test]
    fn a_device_error_has_the_words_of_the_driver_and_the_function() {
        let log = |words: &str| {
            format!(
                "CUDA error: {words}\n  current device: 1, in function launch at /a/common.cuh:7\n  \
                 cudaGetLastError()\n/a/ggml-cuda.cu:109: CUDA error\n"
            )
        };
        assert_eq!(
            assertion(&(log("bad read of 0x7f00dead00") + &log("later"))).unwrap(),
            "ggml-cuda.cu:109: CUDA error: bad read of 0x..., in function launch"
        );
    }

    #[test]
    fn a_sanitizer_is_quoted_without_its_folder() {
        let log = "SUMMARY: UndefinedBehaviorSanitizer: invalid-shift-base /a b/src/quants.c:34:69 in\nlater";
        let Outcome::Crash(death) = died(Phase::Compute, "status 1", log) else { panic!() };
        assert!(death.message.ends_with(": invalid-shift-base quants.c:34:69 in"), "{}", death.message);
    }

    #[test]
    fn an_abort_in_a_constructor_is_a_refusal() {
        assert!(matches!(died(Phase::Construct, "signal 6", LOG), Outcome::Refused { .. }));
    }

    #[test]
    fn a_crash_keeps_the_status_and_the_last_words() {
        let Outcome::Crash(death) =
            died(Phase::Read, "signal 6", "a\nfree(): invalid size\n\nqemu: uncaught target signal 6")
        else {
            panic!()
        };
        assert_eq!(death.message, "signal 6: free(): invalid size");
    }
}
