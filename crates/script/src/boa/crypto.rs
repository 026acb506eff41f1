//! RavenDB's synchronous `crypto` object. Text arguments are encoded as UTF-8, and binary results as Base64.

use aws_lc_rs::rand::{SecureRandom, SystemRandom};
use aws_lc_rs::{aead, digest, hmac};
use base64::prelude::{BASE64_STANDARD, Engine};
use boa_engine::object::builtins::{JsTypedArray, JsUint8Array};
use boa_engine::{Context, JsArgs, JsResult, JsValue, js_string};

use super::value::{NamedFunction, build_error, require_string};

const MAX_RANDOM_VALUE_COUNT: usize = 65_536;
const RANDOM_VALUE_BYTES: usize = size_of::<u32>();

pub const FUNCTIONS: [NamedFunction; 8] = [
    ("randomUUID", generate_uuid),
    ("getRandomValuesBase64", generate_random_base64),
    ("getRandomValues", fill_random_values),
    ("digest", compute_digest),
    ("sign", compute_signature),
    ("verify", verify_signature),
    ("encryptAesGcm", encrypt_aes_gcm),
    ("decryptAesGcm", decrypt_aes_gcm),
];

/// `randomUUID()`
fn generate_uuid(_: &JsValue, _: &[JsValue], _: &mut Context) -> JsResult<JsValue> {
    Ok(js_string!(uuid::Uuid::new_v4().to_string()).into())
}

/// `getRandomValuesBase64(byteCount)`
fn generate_random_base64(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let byte_count = arguments.get_or_undefined(0).to_length(context)? as usize;
    Ok(encode_base64(generate_random_bytes(byte_count)?))
}

/// `getRandomValues(typedArray)`
fn fill_random_values(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let array = JsTypedArray::from_object(arguments.get_or_undefined(0).to_object(context)?)?;
    let random_bytes = generate_random_bytes(array.length(context)? * RANDOM_VALUE_BYTES)?;
    let (values, _) = random_bytes.as_chunks::<RANDOM_VALUE_BYTES>();
    for (index, value) in values.iter().enumerate() {
        array.set(index, u32::from_le_bytes(*value), true, context)?;
    }
    Ok(array.into())
}

/// `digest(algorithm, data)`
fn compute_digest(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let algorithm = parse_algorithm(arguments.get_or_undefined(0))?;
    let data = read_data_argument(arguments, 1, context)?;
    Ok(encode_base64(digest::digest(algorithm.digest_algorithm(), &data)))
}

/// `sign(algorithm, key, data)`
fn compute_signature(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let key = read_hmac_key(arguments, context)?;
    let data = read_data_argument(arguments, 2, context)?;
    Ok(encode_base64(hmac::sign(&key, &data)))
}

/// `verify(algorithm, key, signature, data)`
fn verify_signature(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let key = read_hmac_key(arguments, context)?;
    let data = read_data_argument(arguments, 3, context)?;
    let signature = read_base64_argument(arguments, 2, context)?;
    Ok(hmac::verify(&key, &data, &signature).is_ok().into())
}

/// `encryptAesGcm(iv, key, data)`
fn encrypt_aes_gcm(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let Cipher { nonce, key } = Cipher::from_arguments(arguments, context)?;
    let mut buffer = read_data_argument(arguments, 2, context)?;
    key.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut buffer)
        .map_err(|_| build_error("encryption failed"))?;
    Ok(encode_base64(buffer))
}

/// `decryptAesGcm(iv, key, ciphertext)`
fn decrypt_aes_gcm(_: &JsValue, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let Cipher { nonce, key } = Cipher::from_arguments(arguments, context)?;
    let mut buffer = read_base64_argument(arguments, 2, context)?;
    let plaintext = key
        .open_in_place(nonce, aead::Aad::empty(), &mut buffer)
        .map_err(|_| build_error("decryption failed: the key, the IV or the data is wrong"))?;
    Ok(js_string!(&*String::from_utf8_lossy(plaintext)).into())
}

struct Cipher {
    nonce: aead::Nonce,
    key: aead::LessSafeKey,
}

impl Cipher {
    /// The first two `arguments` are the IV and the key.
    fn from_arguments(arguments: &[JsValue], context: &mut Context) -> JsResult<Self> {
        let iv_bytes = read_base64_argument(arguments, 0, context)?;
        let key_bytes = read_base64_argument(arguments, 1, context)?;
        let algorithm = if key_bytes.len() == aead::AES_128_GCM.key_len() {
            &aead::AES_128_GCM
        } else {
            &aead::AES_256_GCM
        };
        let key = aead::UnboundKey::new(algorithm, &key_bytes)
            .map_err(|_| build_error("the key must have 16 or 32 bytes"))?;
        let nonce =
            aead::Nonce::try_assume_unique_for_key(&iv_bytes).map_err(|_| build_error("the IV must have 12 bytes"))?;
        Ok(Self {
            nonce,
            key: aead::LessSafeKey::new(key),
        })
    }
}

fn encode_base64(bytes: impl AsRef<[u8]>) -> JsValue {
    js_string!(BASE64_STANDARD.encode(bytes)).into()
}

fn generate_random_bytes(byte_count: usize) -> JsResult<Vec<u8>> {
    if byte_count > MAX_RANDOM_VALUE_COUNT * RANDOM_VALUE_BYTES {
        return Err(build_error(format!(
            "the limit is {MAX_RANDOM_VALUE_COUNT} random values per call"
        )));
    }
    let mut bytes = vec![0; byte_count];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| build_error("the random number generator failed"))?;
    Ok(bytes)
}

fn parse_algorithm(value: &JsValue) -> JsResult<hmac::Algorithm> {
    let name = require_string(value, "the algorithm")?.to_uppercase().replace('-', "");
    match name.as_str() {
        "SHA256" => Ok(hmac::HMAC_SHA256),
        "SHA384" => Ok(hmac::HMAC_SHA384),
        "SHA512" => Ok(hmac::HMAC_SHA512),
        _ => Err(build_error("the algorithm must be SHA-256, SHA-384 or SHA-512")),
    }
}

/// The first two `arguments` are the algorithm and the key.
fn read_hmac_key(arguments: &[JsValue], context: &mut Context) -> JsResult<hmac::Key> {
    let algorithm = parse_algorithm(arguments.get_or_undefined(0))?;
    Ok(hmac::Key::new(algorithm, &read_data_argument(arguments, 1, context)?))
}

/// Reads a `Uint8Array`, or the UTF-8 encoding of a string.
fn read_data_argument(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<Vec<u8>> {
    let argument = arguments.get_or_undefined(index);
    if let Some(object) = argument.as_object()
        && let Ok(array) = JsUint8Array::from_object(object)
    {
        return Ok(array.iter(context).collect());
    }
    Ok(require_string(argument, "data for 'crypto'")?.into_bytes())
}

/// Reads a `Uint8Array`, or decodes a Base64 string.
fn read_base64_argument(arguments: &[JsValue], index: usize, context: &mut Context) -> JsResult<Vec<u8>> {
    let bytes = read_data_argument(arguments, index, context)?;
    if !arguments.get_or_undefined(index).is_string() {
        return Ok(bytes);
    }
    BASE64_STANDARD
        .decode(bytes)
        .map_err(|_| build_error(format!("argument {} must be Base64", index + 1)))
}
