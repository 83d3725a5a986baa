//! The requests in flight for a batch's rows, each with the write that it is for.

use tokio_postgres::Client;

use super::Binding;
use super::plans::{GENERIC, NOT_GENERIC};
use crate::replica::connect::Pipe;
use crate::replica::failure::Failure;
use crate::transformer::Repair;

pub enum Answer {
    AsExpected,
    Surprised,
    Repaired(Vec<Repair>),
}

pub struct Requests<'a> {
    pipe: Pipe<'a, (usize, Answer)>,
    write: usize,
    /// While the session takes generic plans, which no statement but a planned one may get.
    generic: Option<&'a Client>,
}

impl<'a> Requests<'a> {
    pub fn new() -> Self {
        Self { pipe: Pipe::new(), write: 0, generic: None }
    }

    /// The next requests are for this write.
    pub fn of(&mut self, write: usize) -> &mut Self {
        self.write = write;
        self
    }

    pub async fn send(
        &mut self,
        binding: &Binding,
        request: impl Future<Output = Result<Answer, Failure>> + 'a,
    ) -> Result<(), Failure> {
        self.end_generic().await?;
        self.queue(binding, request).await
    }

    /// For a statement that was [planned ahead](super::plans).
    pub async fn send_planned(
        &mut self,
        client: &'a Client,
        binding: &Binding,
        request: impl Future<Output = Result<Answer, Failure>> + 'a,
    ) -> Result<(), Failure> {
        if self.generic.replace(client).is_none() {
            self.set(client, GENERIC).await?;
        }
        self.queue(binding, request).await
    }

    /// Runs a request after all before it, and waits for it.
    pub async fn run<T>(
        &mut self,
        binding: &Binding,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.drain().await?;
        request.await.map_err(|failure| failure.writing(binding.map.source))
    }

    pub async fn drain(&mut self) -> Result<(), Failure> {
        self.end_generic().await?;
        self.pipe.drain().await
    }

    pub async fn finish(mut self) -> Result<Vec<(usize, Answer)>, Failure> {
        self.end_generic().await?;
        self.pipe.finish().await
    }

    async fn queue(
        &mut self,
        binding: &Binding,
        request: impl Future<Output = Result<Answer, Failure>> + 'a,
    ) -> Result<(), Failure> {
        let (write, table) = (self.write, binding.map.source);
        self.pipe.send(async move { Ok((write, request.await.map_err(|failure| failure.writing(table))?)) }).await
    }

    async fn end_generic(&mut self) -> Result<(), Failure> {
        let Some(client) = self.generic.take() else { return Ok(()) };
        self.set(client, NOT_GENERIC).await
    }

    async fn set(&mut self, client: &'a Client, sql: &'static str) -> Result<(), Failure> {
        let write = self.write;
        self.pipe.send(async move { Ok(client.batch_execute(sql).await.map(|()| (write, Answer::AsExpected))?) }).await
    }
}
