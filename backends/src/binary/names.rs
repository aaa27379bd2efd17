//! What a library's file name says, once packaging tools have added to it.

use regex::regex;

/// `name` without the hashes that auditwheel and delvewheel put into it.
pub fn unhashed(name: &str) -> String {
    let hashed = regex!(r"(?i)(?:-[0-9a-f]{8}|-[0-9a-f]{16}|-[0-9a-f]{32})+(\.[^/]*)$");
    let is_library = regex!(r"(?i)\.(so(\.\d+)*|dll|dylib)$").is_match(name);
    if is_library { hashed.replace(name, "$1").into_owned() } else { name.to_owned() }
}

/// `ggml-cpu` of `libggml-cpu-1a2b3c4d.so.0` or `libggml-cpu.0.9.4.dylib`. `None` if it is no library's name.
pub fn stem(name: &str) -> Option<&str> {
    let library = regex!(
        r"(?i)^(?:lib)?(.+?)(?:-[0-9a-f]{8}|-[0-9a-f]{16}|-[0-9a-f]{32}|\.v?\d+)*\.(?:so(?:\.\d+)*|dll|dylib)$"
    );
    Some(library.captures(name)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_and_versions_are_no_part_of_a_name() {
        for (name, wanted) in [
            ("libggml-cpu-9980f871.so.0.13.1", "ggml-cpu"),
            ("libggml-cpu-haswell-1a2b3c4d-00112233.so", "ggml-cpu-haswell"),
            ("ggml-2baff2768e83808aebfef26c4d759c7f.dll", "ggml"),
            ("libggml-cpu.0.13.1.dylib", "ggml-cpu"),
            ("libggml.v0.9.0.so", "ggml"),
            ("libggml-cpu-armv8.2_1.so", "ggml-cpu-armv8.2_1"),
        ] {
            assert_eq!(stem(name), Some(wanted));
        }
        assert_eq!(stem("libggml.dll.a"), None);
        assert_eq!(unhashed("a.libs/libgomp-e985bcbb.so.1.0.0"), "a.libs/libgomp.so.1.0.0");
        assert_eq!(unhashed("page-e985bcbb.js"), "page-e985bcbb.js");
    }
}
