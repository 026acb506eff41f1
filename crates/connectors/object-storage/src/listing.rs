//! Prevents a key that `object_store` cannot represent from failing the whole listing that contains it.
//!
//! Buckets allow control characters in a key, and segments that are empty, `.` or `..`. `object_store` rejects or
//! strips those, and has no option to keep them. So each such key in a listing is replaced by a printable one before
//! the library parses it. A download of the replacement fails with status 404, which affects only that object.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use quick_xml::escape::{escape, unescape};

/// The symbol for each control character below U+0020 has that code point plus this.
const CONTROL_PICTURES_START: u32 = 0x2400;

#[derive(Debug)]
pub struct ListingConnector;

impl HttpConnector for ListingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(ListingService { client }))
    }
}

#[derive(Debug)]
struct ListingService {
    client: HttpClient,
}

#[async_trait]
impl HttpService for ListingService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let key_tag = find_key_tag(request.uri().query().unwrap_or_default());
        let response = self.client.execute(request).await?;
        let Some(key_tag) = key_tag else { return Ok(response) };
        let (parts, body) = response.into_parts();
        let xml = body.bytes().await?;
        let sanitized_xml = sanitize_listing(&String::from_utf8_lossy(&xml), key_tag);
        Ok(HttpResponse::from_parts(parts, sanitized_xml.into()))
    }
}

/// Returns the XML tag that precedes each key in the response to `query`, or `None` if that is not a listing.
fn find_key_tag(query: &str) -> Option<&'static str> {
    query.split('&').find_map(|parameter| match parameter {
        // S3 and Google Cloud Storage.
        "list-type=2" => Some("<Key>"),
        // Azure Blob Storage.
        "comp=list" => Some("<Name>"),
        _ => None,
    })
}

fn sanitize_listing(xml: &str, key_tag: &str) -> String {
    let mut fragments = xml.split(key_tag);
    let mut sanitized = String::from(fragments.next().unwrap_or_default());
    for fragment in fragments {
        let (text, markup) = fragment.split_at(fragment.find('<').unwrap_or(fragment.len()));
        let key = unescape(text).unwrap_or(text.into());
        sanitized.push_str(key_tag);
        sanitized.push_str(&escape(sanitize_key(&key)));
        sanitized.push_str(markup);
    }
    sanitized
}

fn sanitize_key(key: &str) -> String {
    let sanitize_segment = |segment: &str| match segment {
        "" | "." | ".." if !key.is_empty() => format!("∅{segment}"),
        _ => segment.chars().map(to_printable).collect(),
    };
    Vec::from_iter(key.split('/').map(sanitize_segment)).join("/")
}

fn to_printable(character: char) -> char {
    match character {
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES_START + u32::from(character)).unwrap_or_default(),
        '\x7f' => '␡',
        _ => character,
    }
}
