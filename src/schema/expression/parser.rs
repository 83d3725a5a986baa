//! The grammar of expressions: one function a level of precedence, from the weakest down.

use super::tokens::{Token, tokens};
use super::typing::{self, Kind, Typed};
use super::{Expression, Scope};
use crate::schema::value::ValueType;

/// Far more than select/omit lines need, and within what a thread's stack holds.
const MAX_DEPTH: usize = 64;

type Parsed<T = Typed> = Result<T, String>;

pub(super) struct Parser<'a> {
    /// The next is the last.
    rest: Vec<Token>,
    scope: &'a Scope<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &str, scope: &'a Scope<'a>) -> Parsed<Self> {
        Ok(Self { rest: tokens(text)?.into_iter().rev().collect(), scope, depth: 0 })
    }

    pub(super) fn expression(&mut self) -> Parsed {
        self.nested(|this| {
            this.chain(&["OR"], |this| this.chain(&["AND"], Self::negation, typing::logic), typing::logic)
        })
    }

    pub(super) fn alias(&mut self) -> Parsed<Option<String>> {
        self.eat("AS").then(|| self.name()).transpose()
    }

    pub(super) fn end(&self) -> Parsed<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    fn negation(&mut self) -> Parsed {
        match self.eat("NOT") {
            true => Ok(Typed::truth(not(self.nested(Self::negation)?.condition()?))),
            false => self.test(),
        }
    }

    fn test(&mut self) -> Parsed {
        let value = self.comparison()?;
        if !self.eat("IS") {
            return Ok(value);
        }
        let is_negated = self.eat("NOT");
        let (operand, tests) = match self.eat_any(&["NULL", "TRUE"]).ok_or_else(|| self.expected("NULL or TRUE"))? {
            "NULL" => (value.value()?, ["IS NULL", "IS NOT NULL"]),
            _ => (value.condition()?, ["IS TRUE", "IS NOT TRUE"]),
        };
        Ok(Typed::truth(Expression::Postfix(Box::new(operand), tests[usize::from(is_negated)])))
    }

    fn comparison(&mut self) -> Parsed {
        let first = self.sum()?;
        if let Some(operator) = self.eat_any(&["=", "<>", "!=", "<", "<=", ">", ">="]) {
            let operands = typing::comparable(vec![first, self.sum()?], !["=", "<>", "!="].contains(&operator))?;
            let [left, right] = operands.try_into().or(Err("a comparison has two sides"))?;
            return Ok(Typed::truth(Expression::Infix(Box::new(left), vec![(operator, right)])));
        }
        let is_negated = self.eat("NOT");
        let test = match self.eat_any(&["BETWEEN", "IN", "LIKE"]) {
            Some("BETWEEN") => {
                let (low, (), high) = (self.sum()?, self.require("AND")?, self.sum()?);
                Expression::Between(typing::comparable(vec![first, low, high], true)?)
            }
            Some("IN") => Expression::In(typing::comparable([first].into_iter().chain(self.list()?).collect(), false)?),
            Some(_) => typing::like(first, self.sum()?)?,
            None if is_negated => return Err(self.expected("BETWEEN, IN or LIKE")),
            None => return Ok(first),
        };
        Ok(Typed::truth(if is_negated { not(test) } else { test }))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&["+", "-"], |this| this.chain(&["*"], Self::concatenation, typing::arithmetic), typing::arithmetic)
    }

    fn concatenation(&mut self) -> Parsed {
        self.chain(&["||", "CONCAT"], Self::operand, typing::concatenation)
    }

    fn operand(&mut self) -> Parsed {
        if let Some(sign) = self.eat_any(&["-", "+"]) {
            return typing::signed(sign, self.nested(Self::operand)?);
        }
        let missing = self.expected("a column or a value");
        match self.rest.pop().ok_or(&missing)? {
            Token::Number(digits) => Ok(Typed::new(Expression::Number(digits), Kind::EXACT_NUMBER)),
            Token::Text(text) => Ok(Typed::constant(Kind::Quoted(text))),
            Token::Hex(bytes) => Ok(Typed::constant(Kind::Hex(bytes))),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                self.require(")").map(|()| inner)
            }
            Token::Symbol(_) => Err(missing),
            Token::Word(table) if self.eat(".") => self.scope.column(Some(&table), &self.name()?),
            Token::Word(function) if self.rest.last() == Some(&Token::Symbol("(")) => {
                typing::function(&function, self.list()?)
            }
            Token::Word(word) if word == "CASE" && self.eat("WHEN") => self.case(),
            Token::Word(word) if word == "TRUE" || word == "FALSE" => {
                Ok(Typed::truth(Expression::Literal(word, ValueType::Boolean)))
            }
            Token::Word(name) | Token::Delimited(name) => self.scope.column(None, &name),
        }
    }

    /// From after the first WHEN.
    fn case(&mut self) -> Parsed {
        let mut arms = Vec::new();
        while arms.is_empty() || self.eat("WHEN") {
            let (when, (), then) = (self.expression()?.condition()?, self.require("THEN")?, self.expression()?);
            arms.push((when, then));
        }
        let otherwise = self.eat("ELSE").then(|| self.expression()).transpose()?;
        self.require("END")?;
        typing::case(arms, otherwise)
    }

    fn list(&mut self) -> Parsed<Vec<Typed>> {
        self.require("(")?;
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            items.push(self.expression()?);
        }
        self.require(")").map(|()| items)
    }

    /// One operand, or several with any of the `operators` between them.
    fn chain(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Parsed,
        combine: fn(Typed, Vec<(&'static str, Typed)>) -> Parsed,
    ) -> Parsed {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(operator) = self.eat_any(operators) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() { Ok(first) } else { combine(first, rest) }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn name(&mut self) -> Parsed<String> {
        let missing = self.expected("a name");
        match self.rest.pop() {
            Some(Token::Word(name) | Token::Delimited(name)) => Ok(name),
            _ => Err(missing),
        }
    }

    fn eat(&mut self, expected: &str) -> bool {
        let is_expected = |token: &mut Token| match token {
            Token::Word(word) => word == expected,
            Token::Symbol(symbol) => *symbol == expected,
            _ => false,
        };
        self.rest.pop_if(is_expected).is_some()
    }

    fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    fn require(&mut self, expected: &str) -> Parsed<()> {
        if self.eat(expected) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.last() {
            Some(token) => format!("{token} stands where {what} is expected"),
            None => format!("it ends where {what} is expected"),
        }
    }
}

fn not(condition: Expression) -> Expression {
    Expression::Prefix("NOT", Box::new(condition))
}
