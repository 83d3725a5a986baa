//! What the replica has beyond the rows of tables.

mod dates;
mod views;
