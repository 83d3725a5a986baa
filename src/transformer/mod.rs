//! Transactions to net row changes.
