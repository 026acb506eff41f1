//! Writes Avro's binary encoding: single datums, and object container files.

use std::collections::HashMap;

use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Schema};
use uuid::Uuid;

const CONTAINER_MAGIC: &[u8] = b"Obj\x01";
const MAX_DATUMS_PER_BLOCK: usize = 1024;

/// `value` was built from `schema`, so it is not validated again.
pub fn write_datum(output: &mut Vec<u8>, schema: &Schema, value: &Value) -> AvroResult<()> {
    let writer = GenericDatumWriter::builder(schema).validate(false).build()?;
    writer.write_value_ref(output, value)?;
    Ok(())
}

/// Each of `values` is a schema tag of `tag_bytes`, followed by a datum of `schema`, which is copied unchanged.
pub fn build_container_file(
    schema: &Schema,
    schema_json: String,
    values: &[&[u8]],
    tag_bytes: usize,
) -> AvroResult<Vec<u8>> {
    let sync_marker = Uuid::new_v4().into_bytes();
    let metadata = HashMap::from([("avro.schema".into(), Value::Bytes(schema_json.into()))]);
    let mut file = CONTAINER_MAGIC.to_vec();
    write_datum(&mut file, &Schema::map(Schema::Bytes).build(), &Value::Map(metadata))?;
    file.extend(&sync_marker);
    for block_values in values.chunks(MAX_DATUMS_PER_BLOCK) {
        let mut block = Vec::new();
        for value in block_values {
            let datum = &value[tag_bytes..];
            // The registry's wire format omits this length prefix.
            if matches!(schema, Schema::Bytes) {
                write_datum(&mut block, &Schema::Long, &Value::Long(datum.len() as i64))?;
            }
            block.extend_from_slice(datum);
        }
        write_datum(&mut file, &Schema::Long, &Value::Long(block_values.len() as i64))?;
        write_datum(&mut file, &Schema::Bytes, &Value::Bytes(block))?;
        file.extend(&sync_marker);
    }
    Ok(file)
}
