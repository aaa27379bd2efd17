//! Arguments that several commands share.

pub mod floor;
pub mod form;
pub mod remote;
