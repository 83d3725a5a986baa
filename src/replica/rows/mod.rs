//! Writes rows to one of the replica's tables, and finds the changes that needed a repair.

mod areas;
mod binding;
mod cascades;
mod duplicates;
mod ordered;
pub mod sets;
mod widening;
mod writing;

pub use areas::read_area;
pub use binding::{Binding, fitting_column, fixed_keys};
pub use cascades::{CascadeChecks, Cascades};
pub use writing::{Write, write};
