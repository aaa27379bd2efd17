//! Arguments that several commands share.

pub mod cases;
pub mod floor;
pub mod form;
pub mod judging;
pub mod output;
pub mod remote;
pub mod selection;
pub mod timing;
