//! The wiring of catch-up, sync, load and verify.
