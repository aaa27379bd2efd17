//! The lines of code in which a tree differs from its base.

use std::collections::BTreeSet;
use std::time::Duration;

use regex::regex;
use similar::{DiffTag, TextDiff};

use super::Line;
use crate::source::Tree;

/// After this, a file's diff is coarser and still right.
const DIFFING_TIME: Duration = Duration::from_secs(2);

/// Comments, blank lines and lone braces are not code.
fn is_code(line: &str) -> bool {
    !regex!(r"^\s*(//.*|/\*.*\*/|/\*[^*]*|\*( .*|/)?|[{}();\s]*)\s*$").is_match(line)
}

/// Where code was only removed, the next line of code stands for it.
pub(super) fn between(base: &Tree, tree: &Tree) -> BTreeSet<Line> {
    let is_source = regex!(r"\.(c|cc|cpp|h|hpp|inc|m|mm|cu|cuh|metal|comp|glsl|wgsl|cl)$");
    let mut changed = BTreeSet::new();
    for (file, contents) in
        tree.0.iter().filter(|(name, it)| base.0.get(*name) != Some(it) && is_source.is_match(name))
    {
        let texts = [base.0.get(file).unwrap_or(&Vec::new()), contents]
            .map(|it| String::from_utf8_lossy(it).into_owned());
        let [old, new] = texts.each_ref().map(|text| Vec::from_iter(text.lines().map(str::trim)));
        for step in TextDiff::configure().timeout(DIFFING_TIME).diff_slices(&old, &new).ops() {
            let (tag, removed, added) = step.as_tag_tuple();
            let code_in = |range: std::ops::Range<usize>| range.filter(|index| is_code(new[*index]));
            let mut indices = Vec::from_iter(code_in(added.clone()).filter(|_| tag != DiffTag::Equal));
            if tag != DiffTag::Equal && indices.is_empty() && old[removed].iter().any(|line| is_code(line)) {
                indices.extend(code_in(added.end..new.len()).next());
            }
            changed.extend(indices.into_iter().map(|it| Line { file: file.clone(), number: it as u32 + 1 }));
        }
    }
    changed
}

/// For each line of a file, the function that it lies in. As in a diff's heading, it is found by the indentation.
pub(super) fn functions(contents: &[u8]) -> Vec<Option<String>> {
    let mut current = None;
    let of_line = |line: &str| {
        if let Some(start) = regex!(r"^[A-Za-z_][^(;=]*?([A-Za-z_][\w:]*)\s*\(").captures(line) {
            current = Some(start[1].to_owned());
        }
        let ends = line.starts_with('}') || regex!(r"^[A-Za-z_].*[;}]\s*$").is_match(line);
        if ends { current.take() } else { current.clone() }
    };
    String::from_utf8_lossy(contents).lines().map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "int f(int x) {\n    x++;\n    x *= 2;\n    return x;\n}\nint table[] = {1};\n";

    fn changed(new: &str) -> Vec<u32> {
        let tree = |text: &str| Tree([("src/a.c".to_owned(), text.into())].into());
        between(&tree(OLD), &tree(new)).into_iter().map(|line| line.number).collect()
    }

    #[test]
    fn only_code_counts_as_a_change() {
        assert_eq!(changed(&OLD.replace("x *= 2;", "// Why.\n\n    *p = 3;")), [5]);
        assert_eq!(changed(&OLD.replace("    x++;\n", "")), [2]);
        assert!(
            changed(&OLD.replace("    x++;", "\t/* a\n * b\n */\n\tx++;").replace('\n', "\r\n")).is_empty()
        );
    }

    #[test]
    fn a_line_has_the_function_around_it() {
        let names = functions(OLD.as_bytes());
        assert_eq!(
            Vec::from_iter(names.iter().map(Option::as_deref)),
            [[Some("f"); 5].as_slice(), &[None]].concat()
        );
    }
}
