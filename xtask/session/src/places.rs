//! Finds the files and functions that a failure names in a ggml tree.

use std::path::Path;

use itertools::Itertools;
use regex::{Regex, regex};

const MOST_PLACES: usize = 5;

/// The files that a backend's build may read, by their paths from ggml's root.
pub(crate) struct Code(Vec<(String, String)>);

impl Code {
    /// It is empty if `root` has no source.
    pub fn read(root: &Path, backend: &str) -> Self {
        // HIP is built from CUDA's files.
        let own = format!("ggml-{}", if backend == "hip" { "cuda" } else { backend });
        let walk = walkdir::WalkDir::new(root.join("src")).sort_by_file_name().into_iter();
        let entries =
            walk.filter_entry(|it| it.depth() != 1 || !it.file_type().is_dir() || it.file_name() == &*own);
        let read = |entry: walkdir::DirEntry| {
            let path =
                entry.path().strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).join("/");
            Some((path, std::fs::read_to_string(entry.path()).ok()?))
        };
        Self(entries.flatten().filter_map(read).collect())
    }

    /// Each file, `file:line` and function in `text` that the tree has. Of several functions with one name, that in
    /// a named file is meant.
    pub fn named_in(&self, text: &str) -> Vec<String> {
        let names =
            regex!(r"([\w/.-]+\.(?:cpp|cuh|cu|comp|cl|c|glsl|hpp|h|metal|m))\b(:\d+)?|\b[a-z]\w*_\w+");
        let (mut files, mut functions) = (Vec::new(), Vec::new());
        for found in names.captures_iter(text) {
            let Some(file) = found.get(1) else {
                functions.push(self.definitions(&found[0]));
                continue;
            };
            let end = format!("/{}", file.as_str().rsplit("src/").next().unwrap_or_default());
            let paths = self.0.iter().map(|(path, _)| path).filter(|path| path.ends_with(&end));
            files
                .extend(paths.map(|path| format!("{path}{}", found.get(2).map_or("", |line| line.as_str()))));
        }
        let path = |place: &String| place.split(':').next().unwrap_or_default().to_owned();
        for places in &mut functions {
            let is_named = |place: &String| files.iter().any(|file| path(file) == path(place));
            if places.iter().any(is_named) {
                places.retain(is_named);
            }
        }
        let functions = functions.concat();
        files.retain(|file| !functions.iter().any(|place| path(place) == *file));
        files.into_iter().chain(functions).unique().take(MOST_PLACES).collect()
    }

    fn definitions(&self, function: &str) -> Vec<String> {
        let pattern = format!(r"(?m)^(?:\w[^;(=\n]*[ *])?{function}\s*\([^;{{}}]*\)\s*\{{");
        let Ok(definition) = Regex::new(&pattern) else { return Vec::new() };
        let place = |(path, text): &(String, String)| {
            let line = text[..definition.find(text)?.start()].lines().count() + 1;
            Some(format!("{path}:{line}, {function}"))
        };
        self.0.iter().filter(|(_, text)| text.contains(function)).filter_map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_definitions_and_files_of_the_one_backend() {
        let root = tempfile::tempdir().unwrap();
        let kernel = "void pad_f32(int n);\n\nstatic void pad_f32(\n  int n) {\n  pad_row(n);\n}\n";
        for (path, text) in [("ggml-cuda/pad.cu", kernel), ("ggml-cpu/pad.cu", kernel), ("ggml.c", "")] {
            let path = root.path().join("src").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(
            Code::read(root.path(), "cuda")
                .named_in("/a/src/ggml.c:7: pad_f32 in pad.cu calls pad_row, as ad.cu does."),
            ["src/ggml.c:7", "src/ggml-cuda/pad.cu:3, pad_f32"]
        );
    }
}
