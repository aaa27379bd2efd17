//! The variant matrix and its expansion into a plan.
