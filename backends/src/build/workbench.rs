//! Lets several source folders take turns on one workbench, each with its own objects.
//!
//! Objects are good only at the path where they were compiled. So a folder's state is set aside whole
//! when another source comes, and is moved back when its turn comes again.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use ggml_harness_vocabulary::{During, Result};
use walkdir::WalkDir;

use crate::cache::{self, Locked};
use crate::context::Context;
use crate::source::Source;

const SHELF: &str = "workbenches";
/// Holds the path of the source folder that the workbench was last used for.
const OWNER: &str = "owner.txt";

/// The workbench of the recipe whose key is `key`, as `source` left it. A source that is new to it starts
/// from the last one's objects.
pub(super) fn acquire(context: &Context, key: &str, source: &Source) -> Result<Locked> {
    let workbench = Locked::acquire(context, SHELF, key)?;
    let aside = |name: &str| Locked::acquire(context, SHELF, &format!("{key}-{}", cache::key(&name)));
    // A source in the cache never changes, so it has no later edit to keep objects for.
    let comer = (!context.cache.holds(&source.root)).then(|| source.root.to_string_lossy().into_owned());
    let owner = fs::read_to_string(workbench.dir.join(OWNER)).ok();
    if owner == comer {
        return Ok(workbench);
    }
    let own = comer.as_deref().map(aside).transpose()?;
    let was_here = own.as_ref().is_some_and(|own| own.dir.join(OWNER).exists());
    if let Some(owner) = owner.filter(|owner| Path::new(owner).exists()) {
        let kept = aside(&owner)?;
        if was_here {
            replace(&kept.dir, &workbench.dir)?;
        } else {
            let draft = aside("draft")?;
            cache::remove(&draft.dir)?;
            copy_with_dates(&workbench.dir, &draft.dir)
                .during(|| format!("cannot copy {}", workbench.dir.display()))?;
            replace(&kept.dir, &draft.dir)?;
        }
    }
    match own {
        Some(own) if was_here => replace(&workbench.dir, &own.dir)?,
        Some(empty) => cache::remove(&empty.dir)?,
        None => {}
    }
    match comer {
        Some(comer) => cache::write(&workbench.dir.join(OWNER), comer)?,
        None => cache::remove(&workbench.dir.join(OWNER))?,
    }
    Ok(workbench)
}

/// By one rename, so that a killed run never leaves one source's copy beside another's objects.
fn replace(old: &Path, new: &Path) -> Result<()> {
    cache::remove(old)?;
    fs::rename(new, old).during(|| format!("cannot move {}", new.display()))
}

/// ninja goes by the dates. The only links are those of the libraries, which each build makes again.
fn copy_with_dates(from: &Path, to: &Path) -> io::Result<()> {
    for found in WalkDir::new(from) {
        let found = found?;
        let copy = to.join(found.path().strip_prefix(from).map_err(io::Error::other)?);
        if found.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if found.file_type().is_file() {
            fs::copy(found.path(), &copy)?;
            File::options().write(true).open(copy)?.set_modified(found.metadata()?.modified()?)?;
        }
    }
    Ok(())
}
