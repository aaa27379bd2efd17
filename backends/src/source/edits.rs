//! A variant's changes to the source, made in memory.

use std::sync::Arc;

use ggml_harness_matrices::{Edit, Variant};
use ggml_harness_vocabulary::{Failure, suggest};

use super::{Source, Tree};

impl Source {
    /// The source that `variant` is built from.
    pub(crate) fn edited_for(&self, variant: &Variant) -> Result<Self, Failure> {
        if variant.edits.is_empty() {
            return Ok(self.clone());
        }
        let mut tree = Tree(self.tree.0.clone());
        for edit in &variant.edits {
            if let Some(start) = edit.start_of_files().map(|start| start.replace('\\', "/")) {
                for (_, contents) in tree.0.iter_mut().filter(|(name, _)| name.starts_with(&start)) {
                    if let Ok(edited) = apply(edit, contents) {
                        *contents = edited;
                    }
                }
                continue;
            }
            let refuse = |cause| {
                Failure::Usage(format!("the variant `{}` edits {}, {cause}", variant.name, edit.file))
            };
            let Some(contents) = tree.0.get_mut(&edit.file.replace('\\', "/")) else {
                let hint = suggest::hint(&edit.file, self.tree.0.keys().map(String::as_str));
                return Err(refuse(format!("which this ggml does not have{hint}")));
            };
            *contents = apply(edit, contents).map_err(refuse)?;
        }
        Ok(Self { hash: tree.hash(), tree: Arc::new(tree), ..self.clone() })
    }
}

fn apply(edit: &Edit, contents: &[u8]) -> Result<Vec<u8>, String> {
    // git checks files out with either line ending.
    let text = str::from_utf8(contents).map_err(|_| "which is not UTF-8")?.replace("\r\n", "\n");
    if !text.contains(&edit.find) {
        return Err(format!("which does not hold `{}`", edit.find));
    }
    Ok(text.replace(&edit.find, &edit.replace).into_bytes())
}
