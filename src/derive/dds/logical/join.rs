//! The J lines of a join logical file.

use super::format::{Format, invalid};
use crate::derive::dds::field::unknown;
use crate::derive::dds::specification::Specification;
use crate::derive::library::Omitted;
use crate::name::Name;

/// How one secondary file is joined.
pub struct Join {
    pub condition: String,
    /// The fields by which its rows are looked up. The source keeps an access path over them.
    pub to_fields: Vec<Name>,
}

/// One for each file of JFILE after the first, in their order.
pub fn joins(lines: &[Specification], format: &Format) -> Result<Vec<Join>, Omitted> {
    let join = |spec: &Specification| {
        read(spec, format).map_err(|(kind, cause)| (kind, format!("line {}: {cause}", spec.line)))
    };
    let mut joins = lines.iter().map(join).collect::<Result<Vec<_>, _>>()?;
    joins.sort_by_key(|(to, _)| *to);
    if !joins.iter().map(|(to, _)| *to).eq(1..format.files.len()) {
        return Err(invalid("each file of JFILE after the first needs one J line"));
    }
    Ok(joins.into_iter().map(|(_, join)| join).collect())
}

fn read(spec: &Specification, format: &Format) -> Result<(usize, Join), Omitted> {
    let (from, to) = match spec.keyword("JOIN").map(|keyword| &keyword.values[..]) {
        Some([from, to]) => (format.file(from.text())?, format.file(to.text())?),
        None if format.files.len() == 2 => (0, 1),
        _ => return Err(invalid("JOIN must name two files")),
    };
    let (mut pairs, mut to_fields) = (vec![], vec![]);
    for keyword in &spec.keywords {
        match (keyword.name.as_str(), &keyword.values[..]) {
            // JDUPSEQ orders rows, which SQL leaves to each query.
            ("JOIN" | "JDUPSEQ", _) => {}
            ("JFLD", [one, other]) => {
                let (one, other) = (format.operand(one.text(), Some(from))?, format.operand(other.text(), Some(to))?);
                pairs.push(format!("{} = {}", one.sql, other.sql));
                to_fields.extend(other.parts.into_iter().filter(|name| !to_fields.contains(name)).collect::<Vec<_>>());
            }
            _ => return Err(invalid(unknown(keyword, "a J line"))),
        }
    }
    if from >= to || pairs.is_empty() {
        return Err(invalid("a J line needs JFLD, and must lead to a later file of JFILE"));
    }
    Ok((to, Join { condition: pairs.join(" AND "), to_fields }))
}
