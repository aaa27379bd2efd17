//! Run records and the reports made from them.
