//! The conditions and view columns of a map: the part of Db2's SQL that PostgreSQL can work out exactly.
//!
//! Parsing spells out what Db2 does unasked, such as padding with blanks. No expression can fail on any row, so that an
//! index's condition never rejects the journal.

mod parser;
mod scope;
mod tokens;
mod typing;

pub(super) use scope::Scope;

use super::code_page::CodePage;
use super::value::ValueType;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expression {
    /// `table` is 0 for the map's own, and `field` a position in that table's `fields`.
    Field { table: usize, field: usize },
    /// Plain digits, with a point if need be.
    Number(String),
    /// As PostgreSQL reads a value of the type.
    Literal(String, ValueType),
    /// NOT, or a minus sign.
    Prefix(&'static str, Box<Self>),
    /// IS NULL and its like.
    Postfix(Box<Self>, &'static str),
    /// Operators of one precedence, from left to right.
    Infix(Box<Self>, Vec<(&'static str, Self)>),
    /// The first of them lies between the other two.
    Between(Vec<Self>),
    /// The first of them is among the others.
    In(Vec<Self>),
    /// With no escape character.
    Like(Box<Self>, String),
    /// Each WHEN with its THEN, and the ELSE.
    Case(Vec<(Self, Self)>, Option<Box<Self>>),
    /// As a decimal of any size, which no sum or product overflows.
    Decimal(Box<Self>),
    /// With blanks, to so many characters.
    Padded(Box<Self>, usize),
    /// Less any of these characters at its end.
    Trimmed(Box<Self>, &'static [&'static str]),
    /// `start` counts from 1.
    Substring { text: Box<Self>, start: usize, length: usize },
    /// With leading zeros, and no sign or point.
    Digits { number: Box<Self>, digits: u8, scale: u8 },
    /// Text that sorts as its bytes do in this single-byte code page or, with none, by code point.
    SortKey(Box<Self>, Option<CodePage>),
}

impl Expression {
    /// Shows this expression, and each within it.
    pub fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Self)) {
        see(self);
        match self {
            Self::Field { .. } | Self::Number(_) | Self::Literal(..) => {}
            Self::Prefix(_, inner)
            | Self::Postfix(inner, _)
            | Self::Like(inner, _)
            | Self::Decimal(inner)
            | Self::Padded(inner, _)
            | Self::Trimmed(inner, _)
            | Self::Substring { text: inner, .. }
            | Self::Digits { number: inner, .. }
            | Self::SortKey(inner, _) => inner.visit(see),
            Self::Infix(first, rest) => {
                first.visit(see);
                rest.iter().for_each(|(_, operand)| operand.visit(see));
            }
            Self::Between(operands) | Self::In(operands) => operands.iter().for_each(|operand| operand.visit(see)),
            Self::Case(arms, otherwise) => {
                let parts = arms.iter().flat_map(|(when, then)| [when, then]);
                parts.chain(otherwise.as_deref()).for_each(|part| part.visit(see));
            }
        }
    }

    /// The positions in `fields` of the columns that it reads of the map's own table.
    pub fn fields(&self) -> Vec<usize> {
        let mut fields = Vec::new();
        self.visit(&mut |part| {
            if let Self::Field { table: 0, field } = part {
                fields.push(*field);
            }
        });
        fields
    }
}
