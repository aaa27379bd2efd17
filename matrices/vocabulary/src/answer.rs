//! What comes back from a program. A recording stores these types as they are.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::program::Slot;

/// All that one execution of a program gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What the program's graph steps reported, as far as they got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, notes: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Computed {
        outputs: Vec<Output>,
    },
    /// A constructor, constant or buffer type is missing, or has another signature.
    Absent {
        message: String,
    },
    /// A constructor asserted.
    Refused {
        message: String,
    },
    /// `supports_op` said no.
    Declined {
        message: String,
    },
    /// Allocation or compute returned a failure.
    Failed {
        message: String,
    },
    /// A guard or an input changed.
    Overwritten {
        message: String,
    },
    Abort(Death),
    Crash(Death),
    Hang(Death),
}

/// How a computation was cut short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Death {
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// It ended the process that held the device.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fatal: bool,
}

/// What a worker is doing with a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Construct,
    Prepare,
    Compute,
    Read,
}

/// An output, with all of the memory that it is a view of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub slot: Slot,
    /// The owner of the memory, if the program made it by a call of its own.
    pub root: Option<Slot>,
    #[serde(rename = "type")]
    pub type_name: String,
    pub shape: [usize; 4],
    pub strides: [usize; 4],
    pub offset: usize,
    #[serde(with = "base64_text")]
    pub memory: Vec<u8>,
}

/// What a graph step reports. Sizes are of one device's compute buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Estimated {
        device: String,
        bytes: u64,
    },
    Reserved {
        device: String,
        bytes: u64,
    },
    Allocated {
        device: String,
        bytes: u64,
    },
    Placed {
        slot: Slot,
        device: String,
    },
    Reading(Output),
    /// The computation reached the pause after this node.
    Passed(Slot),
    Computed,
    Timed {
        nanoseconds: u64,
    },
    /// An abort callback asked for a stop. `status` is what compute returned, unless it was "aborted".
    Interrupted {
        status: Option<String>,
        further_calls: u64,
    },
}

/// For `#[serde(with)]`.
pub mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        decoded.map_err(|cause| de::Error::custom(format!("the bytes are not Base64: {cause}")))
    }
}
