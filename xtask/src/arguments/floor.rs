//! The value of `--floor`.

use ggml_harness_release::check_floor;

pub fn floor(text: &str) -> Result<(String, String), String> {
    let (of, version) = text.split_once('=').ok_or("write it like glibc=2.28")?;
    check_floor(of, version).map(|()| (of.to_owned(), version.to_owned()))
}
