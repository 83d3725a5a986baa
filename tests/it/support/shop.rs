//! The two tables of most scenarios, and what selects their rows.

use jrnsync::demo::writer::{Column, Table};

pub const STOCK: &str = "item, qty FROM shop.stock";
pub const MOVES: &str = "_rrn, item, qty FROM shop.moves";

pub fn item_and_quantity() -> [Column; 2] {
    [Column::char("ITEM", 8), Column::packed("QTY", 7, 0)]
}

/// A table with a key.
pub fn stock() -> Table {
    Table::new("SHOP/STOCK", item_and_quantity()).key(&["ITEM"])
}

/// A table with none.
pub fn moves() -> Table {
    Table::new("SHOP/MOVES", item_and_quantity())
}
