//! What a subject's ggml has and no case exercises.

use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::formats::Type;
use ggml_harness_oracle::op::BUFFERS;
use ggml_harness_oracle::ops;

/// Op codes that compute nothing, call the user's code, stand for a family, or cannot be constructed.
const NOT_COMPUTATIONS: [&str; 13] = [
    "NONE",
    "VIEW",
    "RESHAPE",
    "PERMUTE",
    "TRANSPOSE",
    "SLEEP",
    "MAP_CUSTOM1",
    "MAP_CUSTOM2",
    "MAP_CUSTOM3",
    "CUSTOM",
    "UNARY",
    "GLU",
    "FLASH_ATTN_BACK",
];

/// The computations that have no definition.
pub fn uncovered_ops(subject: &Subject) -> Vec<String> {
    let is_covered =
        |name: &str| NOT_COMPUTATIONS.contains(&name) || ops::all().iter().any(|op| op.name == name);
    subject.ops.iter().filter(|name| !is_covered(name)).cloned().collect()
}

/// The tensor types and extra buffer types that no case uses.
pub fn uncovered_types(subject: &Subject) -> Vec<String> {
    let types = subject.types.iter().filter(|name| Type::from_name(name).is_none());
    let buffers = subject.device.extra_buffer_types.iter().filter(|name| !BUFFERS.contains(&name.as_str()));
    types.chain(buffers).cloned().collect()
}
