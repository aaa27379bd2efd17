//! Tests of the references: worked values, identities between ops, and what the bounds admit.

mod bounds;
mod identities;
mod worked;
