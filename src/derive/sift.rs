//! Finds the parts of a map that its parser refuses, so that the rest can do without them.

use super::draft::without_place;
use crate::error::Result;
use crate::schema::TableMap;

/// Each refused part with the cause. `text` gives the map with just the parts named. An error means that the map does
/// not load even without any.
pub fn refused<P: Copy>(parts: &[P], text: impl Fn(&[P]) -> String) -> Result<Vec<(P, String)>> {
    TableMap::parse(&text(&[]), "")?;
    let (mut accepted, mut refused, mut pending) = (vec![], vec![], vec![parts]);
    while let Some(batch) = pending.pop() {
        let before = accepted.len();
        accepted.extend(batch);
        let Err(error) = TableMap::parse(&text(&accepted), "") else { continue };
        accepted.truncate(before);
        match batch {
            [] => {}
            [part] => refused.push((*part, without_place(&error))),
            _ => {
                let (first, second) = batch.split_at(batch.len() / 2);
                pending.extend([second, first]);
            }
        }
    }
    Ok(refused)
}
