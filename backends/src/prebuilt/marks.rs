//! The texts that ggml's base library carries about itself. The library is read, and never loaded.

use std::path::Path;

use itertools::Itertools;
use regex::bytes::Regex;
use semver::Version;

fn texts(pattern: &str, contents: &[u8]) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("the pattern is valid");
    pattern.captures_iter(contents).map(|found| String::from_utf8_lossy(&found[1]).into_owned()).collect()
}

/// From the name of the file that the links lead to, or else the text that `ggml_version` returns.
pub(super) fn version(library: &Path, contents: &[u8]) -> Option<Version> {
    let file = dunce::canonicalize(library).ok()?;
    let named = texts(r"\.(\d+\.\d+\.\d+)(?:\.dylib)?$", file.file_name()?.as_encoded_bytes());
    let held = || texts(r"(?-u)\x00(\d+\.\d+\.\d+)(?:-[a-z-]+)?\x00", contents).into_iter().unique();
    let version: Version = named.into_iter().next().or_else(|| held().exactly_one().ok())?.parse().ok()?;
    // Before ggml numbered its releases, that text counted its commits, as in 0.0.6100.
    Some(version).filter(|version| (version.major, version.minor) != (0, 0))
}

/// The banner that the compiler left. GCC's is also in what clang links, by the C library's start files.
pub(super) fn compiler(contents: &[u8]) -> Option<String> {
    let last = |pattern| texts(pattern, contents).pop();
    last(r"(?-u)\x00([ -~]{0,40}clang version \d[ -~]*)").or_else(|| last(r"(?-u)\x00(GCC: \([ -~]+)"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_in_the_name_or_else_in_the_contents() {
        let folder = tempfile::tempdir().unwrap();
        let read = |name: &str, contents: &[u8]| {
            std::fs::write(folder.path().join(name), "").unwrap();
            version(&folder.path().join(name), contents).map(|version| version.to_string())
        };
        assert_eq!(read("libggml-base.so.0.12.0", b"").unwrap(), "0.12.0");
        assert_eq!(read("libggml-base.0.9.5.dylib", b"").unwrap(), "0.9.5");
        assert_eq!(read("ggml-base.dll", b"\0GCC: (GNU) 14.3.0\0\x000.9.4-dev\0").unwrap(), "0.9.4");
        assert_eq!(read("libggml-base.so", b"\x000.0.6100\0"), None);
    }

    #[test]
    fn clang_is_named_although_gcc_is_too() {
        let gcc = "GCC: (Debian 12.2.0-14) 12.2.0";
        assert_eq!(compiler(format!("\0{gcc}\0").as_bytes()).unwrap(), gcc);
        let both = format!("\0Debian clang version 14.0.6\0{gcc}\0");
        assert_eq!(compiler(both.as_bytes()).unwrap(), "Debian clang version 14.0.6");
    }
}
