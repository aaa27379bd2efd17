//! A variant's changes to the source, made in memory.

use std::sync::Arc;

use ggml_harness_matrices::{Variant, suggest};

use super::{Source, Tree};
use crate::failure::Failure;

impl Source {
    /// The source that `variant` is built from.
    pub(crate) fn edited_for(&self, variant: &Variant) -> Result<Self, Failure> {
        if variant.edits.is_empty() {
            return Ok(self.clone());
        }
        let mut tree = Tree(self.tree.0.clone());
        for edit in &variant.edits {
            let refuse = |cause| {
                Failure::Usage(format!("the variant `{}` edits {}, {cause}", variant.name, edit.file))
            };
            let Some(contents) = tree.0.get_mut(&edit.file.replace('\\', "/")) else {
                let hint = suggest::hint(&edit.file, self.tree.0.keys().map(String::as_str));
                return Err(refuse(format!("which this ggml does not have{hint}")));
            };
            let text = str::from_utf8(contents).map_err(|_| refuse("which is not UTF-8".into()))?;
            // git checks files out with either line ending.
            let text = text.replace("\r\n", "\n");
            if !text.contains(&edit.find) {
                return Err(refuse(format!("which does not hold `{}`", edit.find)));
            }
            *contents = text.replace(&edit.find, &edit.replace).into_bytes();
        }
        Ok(Self { hash: tree.hash(), tree: Arc::new(tree), ..self.clone() })
    }
}
