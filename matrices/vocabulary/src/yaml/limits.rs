//! How large and how deep YAML may be. serde_yaml scans a whole text before it looks at any of it, in a time
//! that grows with the square of its depth, and copies what an alias names. So a streaming parser goes first.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::events::{Event, Events};
use crate::{During, Failure, Result, bail, ensure};

const MOST_MIB: usize = 4;
const MOST_BYTES: usize = MOST_MIB << 20;
const MOST_DEPTH: usize = 64;
/// What a value counts for beside its text, so that empty ones are not free.
const VALUE_BYTES: usize = 16;

/// The text of a YAML file that the user named.
pub fn read(path: &Path) -> Result<String> {
    let text = || {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        ensure!(read.map_err(Failure::usage)? <= MOST_BYTES, Usage, "it passes the limit of {MOST_MIB} MiB");
        String::from_utf8(bytes).map_err(|_| Failure::usage("it is not valid UTF-8"))
    };
    text().during(|| format!("cannot read {}", path.display()))
}

/// A mistake of syntax ends the check, and is left for serde_yaml to report.
pub(super) fn check(origin: &str, text: &str) -> Result<()> {
    ensure!(text.len() <= MOST_BYTES, Usage, "{origin}: it passes the limit of {MOST_MIB} MiB");
    let (mut size, mut anchored) = (0, HashMap::new());
    // Each open collection's anchor, and the size before it.
    let mut open: Vec<(Option<Vec<u8>>, usize)> = Vec::new();
    for (event, line) in Events::of(text) {
        match event {
            Event::Scalar { anchor, bytes } => {
                anchored.extend(anchor.zip(Some(VALUE_BYTES + bytes)));
                size += VALUE_BYTES + bytes;
            }
            Event::Start { anchor, bytes } => {
                // An alias of a collection that is still open would repeat for ever.
                anchored.extend(anchor.clone().zip(Some(MOST_BYTES)));
                open.push((anchor, size));
                size += VALUE_BYTES + bytes;
            }
            Event::End => {
                anchored.extend(open.pop().and_then(|(anchor, before)| Some((anchor?, size - before))))
            }
            Event::Alias(anchor) => size += anchored.get(&anchor).unwrap_or(&VALUE_BYTES),
            Event::Other => {}
        }
        if open.len() > MOST_DEPTH {
            bail!(Usage, "{origin}:{line}: it is nested deeper than the limit of {MOST_DEPTH} levels");
        } else if size > MOST_BYTES {
            bail!(
                Usage,
                "{origin}:{line}: its values, with aliases spelt out, pass the limit of {MOST_MIB} MiB"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn refusal(text: &str) -> String {
        check("m.yaml", text).unwrap_err().to_string()
    }

    #[test]
    fn aliases_count_for_what_they_name() {
        let repeating = |times| format!("a: &a {}\nb: [{}]", "x".repeat(200_000), "*a,".repeat(times));
        check("m.yaml", &repeating(10)).unwrap();
        let doubling: String = (0..60).map(|n| format!("k{n}: &a{} [*a{n}, *a{n}]\n", n + 1)).collect();
        for text in [repeating(20_000), format!("k: &a0 []\n{doubling}"), "&a [*a]".to_owned()] {
            assert!(refusal(&text).ends_with("pass the limit of 4 MiB"));
        }
    }

    #[test]
    fn depth_is_limited_in_every_style_and_brackets_in_text_do_not_count() {
        for opening in ["[", "{a: ", "[']', ", "- ", "? "] {
            let refusal = refusal(&format!("\n{}", opening.repeat(100_000)));
            assert_eq!(refusal, "m.yaml:2: it is nested deeper than the limit of 64 levels");
        }
        check("m.yaml", &format!("a: '{0}' # {0}", "[".repeat(1000))).unwrap();
    }

    #[test]
    #[cfg(unix)]
    fn a_file_with_no_end_is_refused() {
        assert!(read("/dev/zero".as_ref()).unwrap_err().to_string().ends_with("the limit of 4 MiB"));
    }

    const PIECES: [&str; 28] = [
        "[", "]", "{", "}", ",", ": ", "- ", "? ", "&a ", "*a ", "!", "!t ", "|", ">", "'", "\"", "\\", "#",
        "\n", "  ", "\t", "a", "é", "%", "---", "\r", "\u{85}", "\0",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(5_000) })]

        /// Otherwise a text could end the check early, and go on to be as deep as it likes.
        #[test]
        fn the_check_reads_all_that_serde_yaml_does(pieces in prop::collection::vec(select(&PIECES[..]), 0..10)) {
            let text = pieces.concat() + &"[".repeat(130);
            let parsed = serde_yaml::from_str::<serde_yaml::Value>(&text);
            let is_deep = parsed.is_err_and(|error| error.to_string().contains("recursion limit"));
            prop_assert!(check("", &text).is_err() || !is_deep);
        }
    }
}
