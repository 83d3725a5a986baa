//! Finds the rows that differ from their before-images, ahead of the writes that would overwrite them.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::sets::{has_rows_key, unnest, value};
use super::{Binding, Cascades};
use crate::name::ObjectName;
use crate::replica::connect::Pipe;
use crate::replica::failure::Failure;
use crate::replica::sql::{arrays, borrowed, list};
use crate::schema::ValueType;
use crate::schema::row::{Cell, cells, is_whole};
use crate::transformer::{Action, BeforeImage, BeforeImages, Fault, FaultKind, Step};

/// These bound the memory of the answer: the rows of a table's batch, the columns of a row, and a value's characters.
const ROWS_LISTED: usize = 1000;
const COLUMNS_LISTED: usize = 5;
const SHOWN_OF_VALUE: usize = 60;
/// The join gives both sides of each, and PostgreSQL allows it 1,664.
const COLUMNS_AT_ONCE: usize = 750;

/// The faults of each [`Action::Check`] among the steps, none of which may have been written yet.
pub async fn check_before_images(
    client: &Client,
    steps: &[Step],
    bindings: &HashMap<ObjectName, Binding>,
    cascades: &Cascades,
) -> Result<Vec<Vec<Fault>>, Failure> {
    let checks = steps.iter().filter_map(|step| match &step.action {
        Action::Check(images) => Some((bindings.get(&step.map.source), images)),
        _ => None,
    });
    let checks: Vec<_> = checks.collect();
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let (reached, mut pipe) = (cascades.reached(client).await?, Pipe::new());
    for (binding, images) in checks {
        // An earlier part of a large transaction can leave rows waiting for their keys, or ahead of their entries.
        let binding = binding.filter(|binding| !(binding.has_duplicates.get() || reached(binding)));
        pipe.send(async move {
            let Some(binding) = binding else { return Ok(Vec::new()) };
            differing_rows(client, binding, images).await.map_err(|failure| failure.writing(binding.map.source))
        })
        .await?;
    }
    pipe.finish().await
}

/// The faults, in journal order. A row that is missing is left to its change, which records a repair.
async fn differing_rows(client: &Client, binding: &Binding, images: &BeforeImages) -> Result<Vec<Fault>, Failure> {
    let map = &binding.map;
    let compared: Vec<_> = (0..map.fields.len()).filter(|field| !map.key.contains(field)).collect();
    let (images, rows): (Vec<_>, Vec<_>) = images.iter().map(|image| (image, image.row)).unzip();
    let (values, known) = (arrays(&binding.row_types(), &rows), rows.iter().map(|row| known_fields(row)));
    let (mut parameters, known) = (borrowed(&values), known.collect::<Vec<_>>());
    parameters.push((&known, Type::BYTEA_ARRAY));
    let mut found = BTreeMap::<i64, Vec<String>>::new();
    for fields in compared.chunks(COLUMNS_AT_ONCE) {
        for row in client.query_typed(&query(binding, fields), &parameters).await? {
            found.entry(row.try_get(0)?).or_default().extend(row.try_get::<_, Vec<String>>(1)?);
        }
    }
    let fault = |(number, columns): (i64, Vec<_>)| Some(fault(binding, images.get(number as usize - 1)?, &columns));
    let mut faults: Vec<_> = found.into_iter().take(ROWS_LISTED).filter_map(fault).collect();
    faults.sort_by_key(|fault| fault.sequence);
    Ok(faults)
}

/// Takes an array for each field, and one of [`known_fields`]. Gives the number of each row that differs, from 1, and
/// for each such column the field's number, a blank, and what the replica has.
fn query(binding: &Binding, fields: &[usize]) -> String {
    let found = |&field: &usize| {
        let shown = format!("quote_nullable(left(t.{}::text, {SHOWN_OF_VALUE}))", binding.column(field));
        format!("CASE WHEN {} THEN '{field} ' || {shown} END", differs(binding, field))
    };
    format!(
        "SELECT s.n, (array_remove(ARRAY[{}], NULL))[1:{COLUMNS_LISTED}] FROM {} JOIN {} t ON {}
         WHERE {} ORDER BY s.n LIMIT {ROWS_LISTED}",
        list(fields.iter().map(found), ", "),
        unnest(binding.map.fields.len() + 1, true),
        binding.table,
        has_rows_key(binding),
        list(fields.iter().map(|&field| differs(binding, field)), " OR "),
    )
}

/// A byte a field, which is 0 if that is absent. `None` for a whole row.
fn known_fields(row: &[u8]) -> Option<Vec<u8>> {
    (!is_whole(row)).then(|| cells(row).map(|cell| u8::from(cell != Cell::Absent)).collect())
}

/// The test that a column is not what the image says. What a copy in CSV is known to lose is no difference.
fn differs(binding: &Binding, field: usize) -> String {
    let (map, own, given) = (&binding.map, format!("t.{}", binding.column(field)), format!("s.c{field}"));
    let (value_type, name) = (map.fields[field].value_type, &map.fields[field].name);
    let base = binding.definition.column(name).map_or("", |column| &column.base);
    let mut test = match base {
        // `citext` would miss a change of case. The others have no value for some texts, and a cast would fail.
        "citext" | "enum" => format!("{own}::text IS DISTINCT FROM {given}"),
        "uuid" => format!("replace({own}::text, '-', '') IS DISTINCT FROM translate(lower({given}), '-{{}}', '')"),
        _ => format!("{own} IS DISTINCT FROM {}", value(binding, field)),
    };
    let is_nullable = map.fields[field].column.is_some_and(|column| map.columns[column].nullable);
    match value_type {
        ValueType::Text | ValueType::Bytea if is_nullable => {
            test += &format!(" AND ({own} IS NULL AND {given} = '') IS NOT TRUE");
        }
        // An export may round to 6 or 15 digits. `numeric` cannot overflow, and before PostgreSQL 14 has no infinity.
        ValueType::Real | ValueType::Double if base.starts_with("float") => {
            let rounding = if value_type == ValueType::Real { "2e-5" } else { "2e-14" };
            test += &format!(
                " AND CASE WHEN abs({own}) < 'Infinity' AND abs({given}) < 'Infinity'
                           THEN abs({own}::numeric - {given}::numeric) > abs({given}::numeric) * {rounding}
                           ELSE true END"
            );
        }
        _ => {}
    }
    format!("({test} AND get_byte(s.c{}, {field}) IS DISTINCT FROM 0)", map.fields.len())
}

fn fault(binding: &Binding, image: &BeforeImage, columns: &[String]) -> Fault {
    let map = &binding.map;
    let describe = |column: &String| {
        let (place, found) = column.split_once(' ')?;
        let (field, cell) = map.fields.iter().zip(cells(image.row)).nth(place.parse().ok()?)?;
        let expected = match cell {
            Cell::Value(value) => {
                let shown: String = field.value_type.render(value).chars().take(SHOWN_OF_VALUE).collect();
                format!("'{}'", shown.replace('\'', "''"))
            }
            Cell::Null | Cell::Absent => "NULL".to_owned(),
        };
        Some(format!("{} was {found} in the replica, and {expected} at the source", field.name))
    };
    let columns = list(columns.iter().take(COLUMNS_LISTED).filter_map(describe), "; ");
    let printable = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let detail = format!("{}: {}", map.describe_key(image.key), list(columns.chars().map(printable), ""));
    Fault { table: Some(map.source), sequence: image.sequence, kind: FaultKind::RowDiffers, detail }
}
