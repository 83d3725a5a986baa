//! Entries to committed transactions, and what is new, replayed or missing.
