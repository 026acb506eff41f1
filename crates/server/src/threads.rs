//! Moves blocking work off the threads that serve requests.

use axum::body::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use crate::error::{Error, Result};

const QUEUED_CHUNK_COUNT: usize = 4;

/// Runs `work` on tokio's blocking pool.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::new_internal)?
}

/// Starts `work` on a dedicated thread, because work that a client paces must not occupy tokio's blocking pool. The
/// future yields the result of `work`, or an error if it panics.
pub fn spawn_thread<T, F>(name: &'static str, work: F) -> Result<impl Future<Output = Result<T>>>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name(name.into()).spawn(move || {
        let result = work();
        // The receiver is gone if the request has been cancelled.
        let _ = sender.send(result);
    })?;
    Ok(async move {
        receiver
            .await
            .map_err(|_| Error::new_internal(format!("the thread '{name}' panicked")))?
    })
}

/// Yields the chunks that `produce` sends, and then an error unless `produce` returns `Ok`.
pub fn stream_from_thread<F>(produce: F) -> Result<impl Stream<Item = Result<Bytes>>>
where
    F: FnOnce(mpsc::Sender<Bytes>) -> Result<()> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(QUEUED_CHUNK_COUNT);
    let completion = spawn_thread("http-stream", move || produce(sender))?;
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
    let failure = stream::once(completion).filter_map(|result| std::future::ready(result.err()));
    Ok(chunks.map(Ok).chain(failure.map(Err)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends one chunk, calls `finish`, and returns the text of each item of the stream.
    async fn collect_stream(finish: fn() -> Result<()>) -> Vec<String> {
        let stream = stream_from_thread(move |sender| {
            sender.blocking_send("line".into()).unwrap();
            finish()
        });
        let format_item = |item: Result<Bytes>| match item {
            Ok(chunk) => String::from_utf8(chunk.into()).unwrap(),
            Err(error) => format!("error: {error}"),
        };
        stream.unwrap().map(format_item).collect().await
    }

    #[tokio::test]
    async fn stream_ends_without_an_error_only_if_its_producer_succeeds() {
        assert_eq!(collect_stream(|| Ok(())).await, ["line"]);
        assert_eq!(
            collect_stream(|| Err(Error::new_internal("failed"))).await,
            ["line", "error: failed"]
        );
        assert_eq!(
            collect_stream(|| panic!("injected panic")).await,
            ["line", "error: the thread 'http-stream' panicked"]
        );
    }
}
