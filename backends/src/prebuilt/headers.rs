//! Headers for a finished ggml that came without its own.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{During, Failure, Result};

use super::Prebuilt;
use crate::context::Context;
use crate::source::{Origin, PINNED_VERSION};

const VARIABLE: &str = "GGML_HARNESS_HEADERS";
const UPSTREAM: &str = "https://github.com/ggml-org/ggml";

pub(super) fn are_in(folder: &Path) -> bool {
    folder.join("include/ggml.h").is_file()
}

impl Prebuilt {
    /// The folder with `include`, and where it is from if it is not the build's own.
    pub(super) fn provide_headers(&self, context: &Context) -> Result<(PathBuf, Option<String>)> {
        if let Some(own) = &self.headers {
            return Ok((own.clone(), None));
        }
        let of = |origin: Origin| Ok((origin.open(context)?.root, Some(origin.to_string())));
        if let Some(given) = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from) {
            if are_in(&given) {
                return Ok((dunce::canonicalize(&given)?, Some(given.display().to_string())));
            }
            return Origin::parse(&given).and_then(of).during(|| format!("in {VARIABLE}"));
        }
        let lack = |why: String| {
            Failure::Usage(format!(
                "{} has no include/ggml.h of its own version, and {why}\nSet {VARIABLE} to the source that \
                 it was built from: a folder, an archive or URL@rev",
                self.dir.display()
            ))
        };
        let version = self.version.as_ref().ok_or_else(|| lack("does not say which that is".to_owned()))?;
        let tag = Origin::Git { url: UPSTREAM.to_owned(), revision: format!("v{version}") };
        let found = of(if *version == PINNED_VERSION { Origin::Pinned } else { tag });
        context.stop_if_cancelled()?;
        found.map_err(|cause: Failure| lack(format!("the source of ggml {version} is out of reach: {cause}")))
    }
}
