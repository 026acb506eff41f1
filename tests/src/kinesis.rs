//! Blocking calls to the Kinesis API of a [`Service`].

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::http::get_http_client;
use crate::services::Service;
use crate::wait::wait_until;

/// kinesalite requires the headers of a signed request, but does not verify the signature.
const AUTHORIZATION: &str =
    "AWS4-HMAC-SHA256 Credential=docflume/20270101/us-east-1/kinesis/aws4_request, SignedHeaders=host, Signature=0";

impl Service {
    /// Returns the status code and the JSON body of the response.
    pub fn call_kinesis(&self, action: &str, body: &str) -> reqwest::Result<(u16, Value)> {
        let response = get_http_client()
            .post(self.get_url())
            .header("x-amz-target", format!("Kinesis_20131202.{action}"))
            .header("content-type", "application/x-amz-json-1.1")
            .header("authorization", AUTHORIZATION)
            .header("x-amz-date", "20270101T000000Z")
            .body(body.to_owned())
            .send()?;
        Ok((response.status().as_u16(), response.json().unwrap_or_default()))
    }

    /// Calls `CreateStream`, `SplitShard` or `MergeShards`, and waits until the stream is active.
    pub fn change_stream(&self, action: &str, body: Value) {
        let (status, response) = self.call_kinesis(action, &body.to_string()).unwrap();
        assert_eq!(status, 200, "{response}");
        let describe_request = json!({ "StreamName": body["StreamName"] }).to_string();
        wait_until("the stream to become active", || {
            let (_, response) = self.call_kinesis("DescribeStream", &describe_request).unwrap();
            if response["StreamDescription"]["StreamStatus"] == "ACTIVE" {
                Ok(())
            } else {
                Err(response)
            }
        });
    }

    /// Each of `records` is a partition key and its data.
    pub fn put_records<'a>(&self, stream: &str, records: impl IntoIterator<Item = (String, &'a [u8])>) {
        let encode_record = |(key, data)| json!({ "PartitionKey": key, "Data": BASE64_STANDARD.encode(data) });
        let records: Vec<_> = records.into_iter().map(encode_record).collect();
        let body = json!({ "StreamName": stream, "Records": records });
        let (_, response) = self.call_kinesis("PutRecords", &body.to_string()).unwrap();
        assert_eq!(response["FailedRecordCount"], 0, "{response}");
    }
}
