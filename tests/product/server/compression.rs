//! Request bodies with a `Content-Encoding`.

use std::io::Read;

use docflume_tests::{Server, get_http_client};
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};

use super::fixture::{build_bulk_requests, build_document, build_put_command, start_server};

const ENCODINGS: [&str; 4] = ["gzip", "deflate", "br", "zstd"];
const FASTEST_LEVEL: u8 = 1;
const BROTLI_BUFFER_BYTES: usize = 4096;
const BROTLI_WINDOW_BITS: u32 = 22;

fn compress_text(encoding: &str, text: &str) -> Vec<u8> {
    let input = text.as_bytes();
    let mut encoder: Box<dyn Read> = match encoding {
        "gzip" => Box::new(GzEncoder::new(input, Compression::fast())),
        "deflate" => Box::new(ZlibEncoder::new(input, Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(
            input,
            BROTLI_BUFFER_BYTES,
            FASTEST_LEVEL.into(),
            BROTLI_WINDOW_BITS,
        )),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(input, FASTEST_LEVEL.into()).unwrap()),
        _ => panic!("unknown encoding '{encoding}'"),
    };
    let mut compressed = Vec::new();
    encoder.read_to_end(&mut compressed).unwrap();
    compressed
}

fn post_encoded(server: &Server, path: &str, encoding: &str, body: Vec<u8>) -> (u16, String) {
    let request = get_http_client()
        .post(format!("{}{path}", server.url))
        .header("content-encoding", encoding);
    let response = request.body(body).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

#[test]
fn batches_and_bulk_inserts_are_decompressed() {
    let (server, database, _data_directory) = start_server();
    let document = build_document(100_000);
    for encoding in ENCODINGS {
        for (path, body) in build_bulk_requests(&build_put_command("a", &document)) {
            let (status, reply) = post_encoded(&server, path, encoding, compress_text(encoding, &body));
            assert!(status < 300, "{encoding} {path}: {status} {reply}");
            let stored_json = database.get("a").unwrap().unwrap().json;
            assert!(stored_json.starts_with(document.trim_end_matches('}')));
            assert!(database.delete("a").unwrap());
        }
    }
}

#[test]
fn size_limits_apply_to_the_decompressed_body() {
    let (server, database, _data_directory) = start_server();
    for (path, body) in build_bulk_requests(&build_put_command("a", &build_document(65 << 20))) {
        let (status, reply) = post_encoded(&server, path, "zstd", compress_text("zstd", &body));
        assert_eq!(status, 413, "{path}: {reply}");
        assert!(reply.contains("64 MiB"), "{path}: {reply}");
    }
    assert_eq!(database.get("a").unwrap(), None);
}

#[test]
fn truncated_body_or_unknown_encoding_is_rejected_with_the_cause() {
    let (server, database, _data_directory) = start_server();
    for (path, body) in build_bulk_requests(&build_put_command("a", "{}")) {
        for encoding in ENCODINGS {
            let mut compressed = compress_text(encoding, &body);
            compressed.truncate(compressed.len() / 2);
            let (status, reply) = post_encoded(&server, path, encoding, compressed);
            assert_eq!(status, 400, "{encoding}: {reply}");
            assert!(reply.contains("cannot read the request body"), "{encoding}: {reply}");
        }
        let (status, reply) = post_encoded(&server, path, "lz4", body.into_bytes());
        assert_eq!(status, 415, "{path}: {reply}");
        assert!(reply.contains("'lz4'"), "{path}: {reply}");
    }
    assert_eq!(database.get("a").unwrap(), None);
}
