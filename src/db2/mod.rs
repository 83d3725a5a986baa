//! Text for the IBM i to run: SQL in the dialect of Db2 for i, and CL commands. Nothing here connects to a system.

pub mod area;
pub mod cl;
mod clauses;
pub mod export;
pub mod failback;
pub mod fetch;
mod literal;
pub mod loading;
pub mod quote;
pub mod statement;

pub use literal::check_constant;
