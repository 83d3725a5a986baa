//! Text for the IBM i to run: SQL in the dialect of Db2 for i, and CL commands. Nothing here connects to a system.

pub mod cl;
pub mod export;
pub mod fetch;
mod literal;
pub mod quote;
pub mod statement;
