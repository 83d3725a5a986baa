//! Db2's rules for the operands of an expression, as steps that PostgreSQL can take.

use super::Expression;
use crate::schema::code_page::{self, CodePage};
use crate::schema::datetime_text;
use crate::schema::decimal::Precision;
use crate::schema::encoding::{Encoding, Slot, integer_digits};
use crate::schema::value::{self, ValueType};

type Checked<T = Typed> = Result<T, String>;

/// Db2's limit for a string that is no LOB.
const MAX_LENGTH: usize = 32_766;
const EBCDIC_BLANK: u8 = 0x40;

pub(super) struct Typed {
    pub(super) expression: Expression,
    pub(super) kind: Kind,
    /// Of a plain column, its name in PostgreSQL.
    pub(super) name: Option<String>,
}

#[derive(Clone)]
pub(super) enum Kind {
    Text(Text),
    /// A constant in quotes, which takes the type of what it meets.
    Quoted(String),
    Hex(Vec<u8>),
    /// `precision` is known of a decimal or integer column.
    Number {
        precision: Option<Precision>,
        is_float: bool,
    },
    Other(Encoding),
}

#[derive(Clone, Copy)]
pub(super) struct Text {
    length: usize,
    /// A value of fixed length is held without its trailing blanks.
    varying: bool,
    /// A constant, or the digits of a number, has none.
    page: Option<CodePage>,
    is_digits: bool,
}

impl Kind {
    pub(super) const EXACT_NUMBER: Self = Self::Number { precision: None, is_float: false };

    pub(super) fn of(encoding: Encoding) -> Self {
        let exact = |precision| Self::Number { precision: Some(precision), is_float: false };
        match encoding {
            Encoding::Text(Slot { units, varying, .. }, page) => {
                Self::Text(Text { length: units, varying, page: Some(page), is_digits: false })
            }
            Encoding::Packed(precision) | Encoding::Zoned(precision) => exact(precision),
            Encoding::Integer { width, scale } => exact(Precision { digits: integer_digits(width), scale }),
            Encoding::DecFloat { .. } => Self::EXACT_NUMBER,
            Encoding::Real | Encoding::Double => Self::Number { precision: None, is_float: true },
            other => Self::Other(other),
        }
    }
}

impl Typed {
    pub(super) fn new(expression: Expression, kind: Kind) -> Self {
        Self { expression, kind, name: None }
    }

    pub(super) fn truth(expression: Expression) -> Self {
        Self::new(expression, Kind::Other(Encoding::Boolean))
    }

    /// Its expression is settled by what it meets.
    pub(super) fn constant(kind: Kind) -> Self {
        Self::new(Expression::Literal(String::new(), ValueType::Text), kind)
    }

    pub(super) fn condition(self) -> Checked<Expression> {
        match self.kind {
            Kind::Other(Encoding::Boolean) => Ok(self.expression),
            _ => Err(format!("{} is no condition: compare it with something", self.words())),
        }
    }

    /// On its own, as a view shows it.
    pub(super) fn value(self) -> Checked<Expression> {
        match self.kind {
            Kind::Quoted(_) | Kind::Hex(_) => Ok(self.text(None)?.0),
            _ => Ok(self.expression),
        }
    }

    fn words(&self) -> String {
        let kind = match &self.kind {
            Kind::Text(_) => "text",
            Kind::Quoted(_) | Kind::Hex(_) => "a constant in quotes",
            Kind::Number { .. } => "a number",
            Kind::Other(Encoding::Boolean) => "a condition",
            Kind::Other(Encoding::Date(_) | Encoding::Time(_) | Encoding::Timestamp { .. }) => "a date or time",
            Kind::Other(_) => "a value of bytes or a LOB",
        };
        self.name.as_ref().map_or_else(|| kind.to_owned(), |name| format!("{name:?}, which is {kind},"))
    }

    fn is_constant(&self) -> bool {
        match &self.expression {
            Expression::Prefix(_, number) => matches!(**number, Expression::Number(_)),
            other => matches!(other, Expression::Number(_)),
        }
    }

    fn page(&self) -> Option<CodePage> {
        if let Kind::Text(text) = self.kind { text.page } else { None }
    }

    /// `page` is that of the text that it meets.
    fn text(self, page: Option<CodePage>) -> Checked<(Expression, Text)> {
        let mut utf8 = Vec::new();
        match &self.kind {
            Kind::Text(text) => return Ok((self.expression, *text)),
            Kind::Quoted(text) => code_page::write_text(text, &mut utf8),
            Kind::Hex(bytes) => page.ok_or("X'…' has no CCSID here: write it as text")?.decode(bytes, &mut utf8)?,
            _ => return Err(format!("{} stands where text is expected", self.words())),
        }
        let constant = ValueType::Text.render(&utf8);
        let text = Text { length: constant.chars().count(), varying: true, page: None, is_digits: false };
        Ok((Expression::Literal(constant, ValueType::Text), text))
    }

    /// With the blanks that it has at the source, which takes a code page with one character a position.
    fn whole_text(self, page: Option<CodePage>) -> Checked<(Expression, Text)> {
        let (expression, text) = self.text(page)?;
        match text.page.filter(|page| !page.counts_characters()) {
            Some(page) => Err(format!("positions in text of {page:?} count bytes, and the replica holds characters")),
            None if text.varying || text.is_digits => Ok((expression, text)),
            None => Ok((Expression::Padded(Box::new(expression), text.length), text)),
        }
    }

    fn number(self) -> Checked<Expression> {
        match (&self.kind, &self.expression) {
            (Kind::Number { is_float: true, .. }, _) => Err("sums of floating-point numbers can overflow".to_owned()),
            (Kind::Number { .. }, _) => Ok(Expression::Decimal(Box::new(self.expression))),
            _ => Err(format!("{} stands where a number is expected", self.words())),
        }
    }
}

fn infix(
    first: Typed,
    rest: Vec<(&'static str, Typed)>,
    mut operand: impl FnMut(Typed) -> Checked<Expression>,
) -> Checked<Expression> {
    let first = Box::new(operand(first)?);
    let rest = rest.into_iter().map(|(operator, typed)| Ok((operator, operand(typed)?)));
    Ok(Expression::Infix(first, rest.collect::<Checked<_>>()?))
}

pub(super) fn logic(first: Typed, rest: Vec<(&'static str, Typed)>) -> Checked {
    infix(first, rest, Typed::condition).map(Typed::truth)
}

pub(super) fn arithmetic(first: Typed, rest: Vec<(&'static str, Typed)>) -> Checked {
    Ok(Typed::new(infix(first, rest, Typed::number)?, Kind::EXACT_NUMBER))
}

pub(super) fn signed(sign: &'static str, operand: Typed) -> Checked {
    let number =
        if matches!(operand.expression, Expression::Number(_)) { operand.expression } else { operand.number()? };
    Ok(Typed::new(Expression::Prefix(sign, Box::new(number)), Kind::EXACT_NUMBER))
}

pub(super) fn concatenation(first: Typed, rest: Vec<(&'static str, Typed)>) -> Checked {
    let page = first.page().or_else(|| rest.iter().find_map(|(_, part)| part.page()));
    let mut whole = Text { length: 0, varying: false, page, is_digits: true };
    let joined = infix(first, rest.into_iter().map(|(_, part)| ("||", part)).collect(), |part| {
        let (expression, text) = part.whole_text(page)?;
        whole.length += text.length;
        (whole.varying, whole.is_digits) = (whole.varying || text.varying, whole.is_digits && text.is_digits);
        match text.page {
            _ if whole.length > MAX_LENGTH => Err(format!("the text would be longer than {MAX_LENGTH}")),
            Some(own) if Some(own) != page => Err("it puts together text of two CCSIDs".to_owned()),
            _ => Ok(expression),
        }
    })?;
    Ok(text_value(joined, whole))
}

fn text_value(whole: Expression, text: Text) -> Typed {
    let is_held_whole = text.varying || text.is_digits;
    Typed::new(if is_held_whole { whole } else { Expression::Trimmed(Box::new(whole), &[" "]) }, Kind::Text(text))
}

pub(super) fn like(text: Typed, pattern: Typed) -> Checked<Expression> {
    let Kind::Quoted(pattern) = pattern.kind else { return Err("LIKE takes a pattern in quotes".to_owned()) };
    Ok(Expression::Like(Box::new(text.whole_text(None)?.0), pattern))
}

pub(super) fn case(arms: Vec<(Expression, Typed)>, otherwise: Option<Typed>) -> Checked {
    let is_number = matches!(arms.first(), Some((_, Typed { kind: Kind::Number { .. }, .. })));
    let result = |typed: Typed| match is_number {
        true => typed.number(),
        false => typed.condition().map_err(|_| "CASE can give only numbers, or only conditions".to_owned()),
    };
    let arms = arms.into_iter().map(|(when, then)| Ok((when, result(then)?))).collect::<Checked<_>>()?;
    let case = Expression::Case(arms, otherwise.map(result).transpose()?.map(Box::new));
    Ok(if is_number { Typed::new(case, Kind::EXACT_NUMBER) } else { Typed::truth(case) })
}

pub(super) fn function(name: &str, arguments: Vec<Typed>) -> Checked {
    let mut arguments = arguments.into_iter();
    match (name, [(); 4].map(|()| arguments.next())) {
        ("SUBSTR", [Some(text), Some(start), Some(length), None]) => {
            let count = |typed: Typed| if let Expression::Number(n) = typed.expression { n.parse().ok() } else { None };
            let (whole, text) = text.whole_text(None)?;
            let fits = |&(start, length): &(usize, usize)| {
                (1..=text.length).contains(&start) && (1..=text.length + 1 - start).contains(&length)
            };
            let range = count(start).zip(count(length)).filter(fits);
            let (start, length) = range.ok_or_else(|| format!("SUBSTR takes two numbers within {}", text.length))?;
            let part = Expression::Substring { text: Box::new(whole), start, length };
            Ok(text_value(part, Text { length, varying: false, ..text }))
        }
        ("DIGITS", [Some(Typed { expression, kind: Kind::Number { precision: Some(known), .. }, .. }), None, ..]) => {
            let digits = Expression::Digits { number: Box::new(expression), digits: known.digits, scale: known.scale };
            Ok(text_value(digits, Text { length: known.digits.into(), varying: false, page: None, is_digits: true }))
        }
        ("DECIMAL", [Some(Typed { expression, kind: Kind::Text(Text { is_digits: true, .. }), .. }), None, ..]) => {
            Ok(Typed::new(Expression::Decimal(Box::new(expression)), Kind::EXACT_NUMBER))
        }
        _ => Err(format!(
            "{name:.128}(…) is not one of SUBSTR(text, start, length), DIGITS(column) and DECIMAL(what DIGITS gave)"
        )),
    }
}

/// The operands in a form that PostgreSQL compares as Db2 does: only for equality, or also `by_order`.
pub(super) fn comparable(operands: Vec<Typed>, by_order: bool) -> Checked<Vec<Expression>> {
    let mut kinds = operands.iter().map(|operand| &operand.kind);
    let leading = kinds.find(|kind| !matches!(kind, Kind::Quoted(_) | Kind::Hex(_))).cloned();
    let has_float = operands.iter().any(|operand| matches!(operand.kind, Kind::Number { is_float: true, .. }));
    let operands = operands.into_iter();
    match leading {
        Some(Kind::Number { .. }) => (operands.map(|operand| match operand.kind {
            Kind::Number { precision: None, is_float: false } if has_float && !operand.is_constant() => {
                Err(format!("{} may be too large to compare with a floating-point number", operand.words()))
            }
            Kind::Number { .. } => Ok(operand.expression),
            _ => Err(format!("{} is compared with a number", operand.words())),
        }))
        .collect(),
        Some(Kind::Other(encoding)) => operands.map(|operand| as_value_of(encoding, operand)).collect(),
        _ => comparable_text(operands.collect(), by_order),
    }
}

/// Db2 pads the shorter text with blanks, and compares bytes.
fn comparable_text(operands: Vec<Typed>, by_order: bool) -> Checked<Vec<Expression>> {
    let page = operands.iter().find_map(Typed::page);
    let texts = operands.into_iter().map(|operand| operand.text(page)).collect::<Checked<Vec<_>>>()?;
    // Digits and constants alone order alike in nearly all of EBCDIC.
    let page = page.or(CodePage::get(37)).ok_or("CCSID 37 is missing")?;
    let length = texts.iter().map(|(_, text)| text.length).max().unwrap_or_default();
    let operand = |(expression, text): (Expression, Text)| match expression {
        Expression::Literal(constant, kind) if !by_order => Ok(Expression::Literal(page.trim(&constant).into(), kind)),
        varying if !by_order && text.varying => Ok(Expression::Trimmed(Box::new(varying), page.blanks())),
        fixed if !by_order => Ok(fixed),
        _ if text.page.is_some_and(|own| own != page) => Err("it orders text of two CCSIDs".to_owned()),
        _ if !page.is_single_byte() && !page.sorts_by_code_point() => {
            Err(format!("the order of {page:?} is not known"))
        }
        Expression::Literal(constant, _) if page.is_single_byte() && !constant.chars().all(|c| page.has(c)) => {
            Err(value::quoted(&constant, &format!("has a character that {page:?} lacks")))
        }
        text => {
            let padded = Box::new(Expression::Padded(Box::new(text), length));
            Ok(Expression::SortKey(padded, Some(page).filter(|page| page.is_single_byte())))
        }
    };
    texts.into_iter().map(operand).collect()
}

fn as_value_of(encoding: Encoding, operand: Typed) -> Checked<Expression> {
    let (value_type, mut value) = (encoding.value_type(), Vec::new());
    match (encoding, &operand.kind) {
        // A map does not say whether bytes are padded with blanks or zeros, so the lengths must agree.
        (Encoding::Bytes(slot), Kind::Other(Encoding::Bytes(own))) if slot == *own && !slot.varying => {
            return Ok(operand.expression);
        }
        (Encoding::Bytes(slot), Kind::Hex(bytes)) if bytes.len() == encoding.width() && !slot.varying => {
            value.clone_from(bytes)
        }
        // These characters have the same byte in every EBCDIC page.
        (Encoding::Bytes(Slot { units, unit: 1, varying: false }), Kind::Quoted(text))
            if text.len() <= units && text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | ' ' | '*' | '-')) =>
        {
            value = CodePage::get(37).and_then(|page| page.encode(text)).unwrap_or_default();
            value.resize(units, EBCDIC_BLANK);
        }
        (Encoding::Date(format), Kind::Quoted(text)) => value.extend(
            datetime_text::date(text.trim(), format).map_err(|cause| value::quoted(text, cause))?.to_be_bytes(),
        ),
        (Encoding::Time(_) | Encoding::Timestamp { .. }, Kind::Quoted(text)) => value_type.parse(text, &mut value)?,
        (Encoding::Boolean | Encoding::Date(_) | Encoding::Time(_) | Encoding::Timestamp { .. }, Kind::Other(own))
            if own.value_type() == value_type =>
        {
            return Ok(operand.expression);
        }
        _ => return Err(format!("{} is compared with a value of another type or length", operand.words())),
    }
    Ok(Expression::Literal(value_type.render(&value), value_type))
}
