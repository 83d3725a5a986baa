//! Writes rows to one of the replica's tables, and finds the changes that needed a repair.

mod areas;
mod before_images;
mod binding;
mod cascades;
mod duplicates;
mod folding;
mod ordered;
mod plans;
mod references;
mod requests;
pub mod sets;
mod widening;
mod writing;

pub use areas::read_area;
pub use before_images::check_before_images;
pub use binding::{Binding, fitting_column, fixed_keys};
pub use cascades::{CascadeChecks, Cascades};
pub use plans::plan_ahead;
pub use writing::{Write, write};
