//! Frames over a stream. The server answers in the order of the requests, so several can be on their way.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::failure::{Failure, damaged};
use super::frame::{self, HEADER, Reply};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

/// What a request wants back. Without `REPLY`, none comes.
pub mod wants {
    pub const NOTHING: u32 = 0;
    pub const REPLY: u32 = 0x8000_0000;
    pub const MESSAGE: u32 = REPLY | 0x6000_0000;
    pub const FORMAT: u32 = REPLY | 0x0800_0000;
    pub const ROWS: u32 = REPLY | 0x0400_0000;
    pub const SQLCA: u32 = REPLY | 0x0200_0000;
    pub(super) const COMPRESSION: u32 = 0x0004_0000;
}

/// Whom a request is about. A connection has one statement.
#[derive(Clone, Copy)]
pub enum Handle {
    Job = 0,
    Statement = 1,
}

pub struct Link {
    stream: Box<dyn Stream>,
    unsent: Vec<u8>,
    requests: u32,
    /// The correlation numbers of the replies to come.
    due: VecDeque<u32>,
}

impl Link {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, unsent: Vec::new(), requests: 0, due: VecDeque::new() }
    }

    /// For the sign-on, whose frames have templates of their own.
    pub async fn exchange(&mut self, request: Vec<u8>, reply: u16) -> Result<Vec<u8>, Failure> {
        self.unsent = request;
        self.read(0, reply).await
    }

    /// It leaves with the next [`Self::flush`] or [`Self::receive`].
    pub fn send(&mut self, function: u16, handle: Handle, wants: u32, parameters: &[(u16, &[u8])]) {
        self.requests = self.requests.wrapping_add(1);
        if wants & wants::REPLY != 0 {
            self.due.push_back(self.requests);
        }
        // The results to return and to fill, those to build on, the request block, the parameter markers, and a count.
        let handles = [handle as u16, handle as u16, 0, handle as u16, 0, parameters.len() as u16];
        let wants = (wants | wants::COMPRESSION).to_be_bytes().into_iter().chain([0; 4]);
        let template: Vec<_> = wants.chain(handles.into_iter().flat_map(u16::to_be_bytes)).collect();
        self.unsent.extend(frame::request(0, self.requests, function, &template, parameters));
    }

    pub fn replies_due(&self) -> usize {
        self.due.len()
    }

    pub async fn receive(&mut self) -> Result<Reply, Failure> {
        let correlation = self.due.pop_front().ok_or_else(|| damaged("no reply is due"))?;
        Reply::parse(self.read(correlation, Reply::FUNCTION).await?)
    }

    pub async fn flush(&mut self) -> Result<(), Failure> {
        if !self.unsent.is_empty() {
            self.stream.write_all(&std::mem::take(&mut self.unsent)).await?;
            self.stream.flush().await?;
        }
        Ok(())
    }

    async fn read(&mut self, correlation: u32, function: u16) -> Result<Vec<u8>, Failure> {
        self.flush().await?;
        let mut header = [0; HEADER];
        self.stream.read_exact(&mut header).await?;
        let mut frame = vec![0; frame::check_header(&header, correlation, function)?];
        frame[..HEADER].copy_from_slice(&header);
        self.stream.read_exact(&mut frame[HEADER..]).await?;
        Ok(frame)
    }
}
