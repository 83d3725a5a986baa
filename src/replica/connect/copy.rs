//! Binary COPY of rows that are in memory.

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::{Client, Error, Statement};

pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const PIECE: usize = 64 << 10;

/// `write` appends the cells of a row. The transaction must not have failed, or tokio-postgres loses its place in the
/// protocol.
pub async fn copy_in<T>(
    client: &Client,
    statement: &Statement,
    columns: usize,
    rows: impl Iterator<Item = T>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) -> Result<(), Error> {
    let mut sink = std::pin::pin!(client.copy_in::<_, Bytes>(statement).await?);
    let mut piece = COPY_HEADER.to_vec();
    for row in rows {
        piece.extend_from_slice(&(columns as u16).to_be_bytes());
        write(row, &mut piece);
        if piece.len() >= PIECE {
            sink.feed(std::mem::replace(&mut piece, Vec::with_capacity(PIECE + 2048)).into()).await?;
        }
    }
    piece.extend_from_slice(&(-1i16).to_be_bytes());
    sink.feed(piece.into()).await?;
    sink.finish().await.map(drop)
}
