//! A shop's order entry: a short story for `demo`, and an endless stream for `demo --feed`. And a library that is upgraded.

mod feeder;
mod library;
mod shop;
mod story;
mod stream;

pub use feeder::Feeder;
pub use library::Library;
pub use shop::write_maps;
pub use story::Story;

use std::io;
use std::path::Path;

use crate::error::Error;

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::usage(format!("cannot write {}: {error}", path.display()))
}
