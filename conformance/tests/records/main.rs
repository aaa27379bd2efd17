//! What holds for every record and every expectation.

mod defects_page;
mod names;
