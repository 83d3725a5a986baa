//! A stream cut into records of one length.

use std::io::{self, Read};

use super::length::cut_short;
use crate::error::Result;
use crate::source::pinned::{Content, unreadable};

const BUFFER_LENGTH: usize = 128 * 1024;

pub struct Records {
    content: Content,
    length: usize,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    count: u64,
}

impl Records {
    /// `length` is at least 1.
    pub fn new(content: Content, length: usize) -> Self {
        Self { content, length, buffer: vec![0; BUFFER_LENGTH.max(length)], start: 0, end: 0, count: 0 }
    }

    /// The next record and its number, from 1.
    #[inline]
    pub fn read(&mut self) -> Result<Option<(u64, &[u8])>> {
        if self.end - self.start < self.length && !self.refill()? {
            return Ok(None);
        }
        self.start += self.length;
        self.count += 1;
        Ok(Some((self.count, &self.buffer[self.start - self.length..self.start])))
    }

    fn refill(&mut self) -> Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < self.length {
            match self.content.read(&mut self.buffer[self.end..]) {
                Ok(0) if self.end == 0 => return Ok(false),
                Ok(0) => return Err(cut_short(self.count * self.length as u64 + self.end as u64, self.length)),
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(error)),
            }
        }
        Ok(true)
    }
}
