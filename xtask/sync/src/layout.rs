//! The YAML that describes a layout which cannot be worked out from the trees.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Result, yaml};
use regex::Regex;
use serde::{Deserialize, Serialize};

/// Read from the revision that is checked, unless `--layout` names another file.
pub const FILE: &str = ".ggml-sync.yaml";
const FORMAT: u32 = 1;

/// Whatever is left out is worked out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    format: Option<u32>,
    pub folder: Option<String>,
    pub marker: Option<String>,
    /// Its first group is the revision, for a marker inside a longer file.
    pub marker_pattern: Option<String>,
    pub patches: Option<String>,
    /// Upstream's files and folders that the copy does without.
    pub exclude: Option<Vec<String>>,
    /// The copy's own files.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// From a file or folder of upstream's to its place inside `folder`.
    #[serde(default)]
    pub map: BTreeMap<String, String>,
}

impl Layout {
    pub fn parse(origin: &str, text: &str) -> Result<Self> {
        let mut layout: Self = yaml::parse(origin, text)?;
        let refuse = |key: &str, message: &str| Err(yaml::error_at(origin, text, &[key], message));
        if layout.format.is_some_and(|format| format != FORMAT) {
            return refuse("format", &format!("this version reads format {FORMAT}"));
        }
        if let Some(pattern) = &layout.marker_pattern {
            let mistake = |message: &str| yaml::error_at(origin, text, &["marker_pattern"], message);
            if Regex::new(pattern).map_err(|error| mistake(&error.to_string()))?.captures_len() < 2 {
                return Err(mistake("put the revision in parentheses, as in `COMMIT=(\\w+)`"));
            } else if layout.marker.is_none() {
                return Err(mistake("this needs a `marker`"));
            }
        }

        let mut moves: Vec<_> = std::mem::take(&mut layout.map).into_iter().map(<[_; 2]>::from).collect();
        let paths: [(_, Vec<&mut String>); 6] = [
            ("folder", layout.folder.iter_mut().collect()),
            ("marker", layout.marker.iter_mut().collect()),
            ("patches", layout.patches.iter_mut().collect()),
            ("exclude", layout.exclude.iter_mut().flatten().collect()),
            ("ignore", layout.ignore.iter_mut().collect()),
            ("map", moves.iter_mut().flatten().collect()),
        ];
        for (key, path) in paths.into_iter().flat_map(|(key, all)| std::iter::repeat(key).zip(all)) {
            let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
            let is_pattern = ["exclude", "ignore"].contains(&key);
            let literal = path.strip_prefix('*').filter(|_| is_pattern).unwrap_or(path);
            if path.starts_with('/') || parts.contains(&"..") {
                return refuse(key, &format!("`{path}` must be a path inside the repository"));
            } else if literal.contains(['*', '?']) {
                let rule = "only `exclude` and `ignore` take a wildcard, as `*.go`";
                return refuse(key, &format!("`{path}`: {rule}"));
            } else if parts.is_empty() && !["folder", "map"].contains(&key) {
                return refuse(key, "this needs the name of a file or folder");
            }
            *path = parts.join("/");
        }
        layout.map = moves.into_iter().map(<(_, _)>::from).collect();
        Ok(layout)
    }
}

/// What follows `folder` in `path`. The empty folder is the root.
pub fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() || path.is_empty() { format!("{folder}{path}") } else { format!("{folder}/{path}") }
}

/// A pattern is a file, a folder, or `*` and the end of a name.
pub fn matches(patterns: &[impl AsRef<str>], path: &str) -> bool {
    patterns.iter().map(AsRef::as_ref).any(|pattern| match pattern.strip_prefix('*') {
        Some(ending) => path.ends_with(ending),
        None => inside(pattern, path).is_some(),
    })
}
