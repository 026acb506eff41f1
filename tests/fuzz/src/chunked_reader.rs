//! A reader that splits its input into short reads.

/// Returns at most `chunk_bytes` from each read, so that tokens are split between buffers.
pub struct ChunkedReader<'a> {
    pub bytes: &'a [u8],
    pub chunk_bytes: usize,
}

impl std::io::Read for ChunkedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let byte_count = buffer.len().min(self.chunk_bytes);
        self.bytes.read(&mut buffer[..byte_count])
    }
}
