//! The two spellings of a connection string. No message quotes the text, since any part of it may be a password.

use std::iter::Peekable;
use std::str::Chars;

use percent_encoding::percent_decode_str;

use super::parameters::is_known;
use crate::error::{Error, Result};

type Pairs = Vec<(String, String)>;

pub fn parse(text: &str) -> Result<Pairs> {
    let text = text.trim();
    match text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://")) {
        Some(rest) => url(rest),
        None => pairs(text),
    }
}

fn url(text: &str) -> Result<Pairs> {
    let (credentials, rest) = split_credentials(text);
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    if place.contains('@') {
        return Err(bad_url());
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Result<_>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let ports = if ports.bytes().all(|byte| byte == b',') { "" } else { &ports };

    let mut parts =
        vec![("user", user), ("password", password), ("host", &hosts), ("port", ports), ("dbname", database)];
    parts.retain(|(_, value)| !value.is_empty());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        parts.push(match parameter.split_once('=').ok_or_else(bad_url)? {
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    }
    let decode = |part| percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| bad_url());
    parts.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

/// A password may hold a bare `@` or `?`, and a parameter's value a bare `@`.
fn split_credentials(text: &str) -> (&str, &str) {
    let starts_query = |at: usize| text[at + 1..].split_once('=').is_some_and(|(key, _)| is_known(key));
    let end = text.match_indices(['/', '?']).find(|&(at, mark)| mark == "/" || starts_query(at));
    match text[..end.map_or(text.len(), |(at, _)| at)].rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    }
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    match server.strip_prefix('[').map(|ipv6| ipv6.split_once(']')) {
        None => Ok(server.split_once(':').unwrap_or((server, ""))),
        Some(Some((host, port))) => Ok((host, port.strip_prefix(':').unwrap_or(port))),
        Some(None) => Err(bad_url()),
    }
}

fn bad_url() -> Error {
    Error::usage(
        "the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?KEY=VALUE. \
         In a name or password, write / as %2F, @ as %40, & as %26 and % as %25",
    )
}

fn pairs(text: &str) -> Result<Pairs> {
    let mut chars = text.chars().peekable();
    let mut pairs = Vec::new();
    while skip_blanks(&mut chars).is_some() {
        let key = std::iter::from_fn(|| chars.next_if(|&c| c.is_ascii_alphanumeric() || c == '_')).collect();
        skip_blanks(&mut chars);
        let value = chars.next_if_eq(&'=').and_then(|_| value(&mut chars)).ok_or_else(|| {
            Error::usage(
                "write a URL, postgres://USER@HOST/DATABASE, or pairs such as host=HOST dbname=DATABASE, \
                 with a value that holds a blank between single quotes",
            )
        })?;
        pairs.push((key, value));
    }
    Ok(pairs)
}

fn skip_blanks(chars: &mut Peekable<Chars>) -> Option<char> {
    while chars.next_if(char::is_ascii_whitespace).is_some() {}
    chars.peek().copied()
}

fn value(chars: &mut Peekable<Chars>) -> Option<String> {
    skip_blanks(chars);
    let quoted = chars.next_if_eq(&'\'').is_some();
    let mut value = String::new();
    loop {
        match chars.next() {
            None => return (!quoted).then_some(value),
            Some('\\') => value.extend(chars.next()),
            Some('\'') if quoted => return Some(value),
            Some(c) if c.is_ascii_whitespace() && !quoted => return Some(value),
            Some(c) => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> String {
        parse(text).unwrap().iter().map(|(key, value)| format!("{key}<{value}>")).collect()
    }

    #[test]
    fn urls_give_their_parts_decoded() {
        assert_eq!(
            parsed("postgresql://me:p%2F@?:x@a:1,[::1]:2,b/d%20b?sslmode=allow"),
            "user<me>password<p/@?:x>host<a,::1,b>port<1,2,>dbname<d b>sslmode<allow>"
        );
        assert_eq!(parsed("postgres://a:1?password=p@q"), "host<a>port<1>password<p@q>");
        assert_eq!(parsed("postgres://%2Frun%2Fpg/db"), "host</run/pg>dbname<db>");
        assert_eq!(parsed("postgres://a,b?ssl=true"), "host<a,b>sslmode<require>");
        assert_eq!(parsed("postgres://"), "");
    }

    #[test]
    fn pairs_may_be_spaced_quoted_and_escaped() {
        assert_eq!(
            parsed(r" host = a  password='it\'s é' user=b\ c dbname=''"),
            "host<a>password<it's é>user<b c>dbname<>"
        );
    }
}
