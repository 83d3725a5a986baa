//! Maps, column types, and record images as values.
