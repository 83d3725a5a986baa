//! The shop's tables at the source, their maps, and who works on them.

use std::fs;
use std::path::Path;

use super::cannot_write;
use crate::demo::writer::{Column, Job, Journal, NO_CYCLE, Record, Table};
use crate::error::Result;
use crate::row;

const MAPS: [(&str, &str); 3] = [
    ("orders.toml", include_str!("../../../schema-maps/orders.toml")),
    ("order_lines.toml", include_str!("../../../schema-maps/order_lines.toml")),
    ("stock.toml", include_str!("../../../schema-maps/stock.toml")),
];

pub const DESK: Job = Job { number: 104_301, user: "CLERK", name: "DESK", program: "ORDENTRY" };
pub const PHONE: Job = Job { number: 104_302, user: "CLERK", name: "PHONE", program: "ORDENTRY" };
pub const WEB: Job = Job { number: 104_303, user: "WEBSHOP", name: "WEB", program: "CHECKOUT" };

pub const ITEMS: [&str; 3] = ["BOLT", "HINGE", "LOCK"];
pub const FULL_SHELF: i64 = 500;

pub fn write_maps(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| MAPS.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
        .map_err(cannot_write(folder))
}

pub struct Shop {
    pub orders: Table,
    pub lines: Table,
    pub stock: Table,
}

impl Shop {
    pub fn new() -> Self {
        let (order, item) = (Column::packed("ORDNO", 9, 0), Column::char("ITEM#", 8));
        let orders = [
            order.clone(),
            Column::char("CUSNAM", 24),
            Column::char("STATUS", 8),
            Column::packed("TOTAL", 9, 2),
            Column::varchar("NOTE", 40).nullable(),
        ];
        let lines = [
            order,
            Column::zoned("LINE", 3, 0),
            item.clone(),
            Column::packed("QTY", 5, 0),
            Column::packed("PRICE", 7, 2),
        ];
        Self {
            orders: Table::new("SHOP/ORDHDR", orders),
            lines: Table::new("SHOP/ORDDTL", lines),
            stock: Table::new("SHOP/STOCK", [item, Column::integer("ONHAND"), Column::char("FILLER", 20)]),
        }
    }

    /// Clears the tables, which proves them without a load, and fills the shelves.
    pub fn open(&self, journal: &mut Journal) -> [Record; 3] {
        for table in [&self.orders, &self.lines, &self.stock] {
            journal.clear_member(table);
        }
        ITEMS.map(|item| journal.insert(NO_CYCLE, &self.stock, row![item, FULL_SHELF, ""]))
    }
}
