//! Maps, column types, and record images as values.

mod calendar;
mod capacity;
mod code_page;
mod column;
mod constraints;
mod data_area;
mod datetime;
mod datetime_text;
mod decimal;
mod encoding;
mod expression;
mod identity;
mod image;
mod lob;
mod map_file;
mod maps;
mod number_form;
mod number_text;
mod numeric;
mod numeric_date;
mod range_hash;
pub mod row;
mod source_row;
mod table_map;
#[cfg(test)]
mod tests;
mod value;
mod view;

pub use capacity::Capacity;
pub use code_page::CodePage;
pub use column::Generated;
pub use constraints::{Check, ForeignKey, Index, ReferentialRule};
pub use data_area::AreaInfo;
pub use expression::Expression;
pub use image::{Image, InvalidValue};
pub use lob::{ENTRY_HEAD, LobKind, MAX_ENTRY_DATA, MAX_LOB_BYTES, SHORTEST_CAST, has_lob_run, too_large};
pub use map_file::names::{MAX_NAME_BYTES, SYSTEM_COLUMNS};
pub use maps::Maps;
pub use number_form::NumberForm;
pub use numeric_date::NumericDate;
pub use range_hash::{HashForm, KeyPrefix, RangeHash, RangeHashes};
pub use row::Cell;
pub use source_row::{ColumnValue, SourceRow};
pub use table_map::{Field, Members, TableMap, TargetTable};
pub use value::ValueType;
pub use view::View;
