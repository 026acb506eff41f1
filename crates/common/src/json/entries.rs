//! Iterates over one level of valid, compact JSON without copying it.

use wide::u8x32;

use super::skip::skip_string;

const BLOCK_BYTES: usize = size_of::<u8x32>();
/// The only bit in which `{` differs from `[`, and `}` from `]`.
const CURLY_BRACKET_BIT: u8 = b'{' ^ b'[';

/// Yields the name and the JSON of each member of an object, or of each element of an array. Names are still escaped,
/// and are empty for array elements.
pub struct Entries<'a> {
    json: &'a str,
    offset: usize,
}

/// `container_json` must be a valid, compact object or array.
#[inline]
pub fn iterate_entries(container_json: &str) -> Entries<'_> {
    Entries {
        json: container_json,
        offset: 1,
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, &'a str);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let bytes = self.json.as_bytes();
        if self.offset + 1 >= bytes.len() {
            return None;
        }
        let mut name = "";
        let mut value_start = self.offset;
        if bytes[0] == b'{' {
            let colon_index = skip_string(bytes, self.offset);
            name = &self.json[self.offset + 1..colon_index - 1];
            value_start = colon_index + 1;
        }
        let value_end = skip_value(bytes, value_start);
        self.offset = value_end + 1;
        Some((name, &self.json[value_start..value_end]))
    }
}

/// Returns the index of the comma or closing bracket after the value that starts at `index`.
#[inline]
fn skip_value(bytes: &[u8], mut index: usize) -> usize {
    if matches!(bytes[index], b'{' | b'[')
        && let Some(end) = skip_container_with_simd(bytes, index)
    {
        return end;
    }
    let mut depth = 0;
    loop {
        match bytes[index] {
            b'"' => {
                index = skip_string(bytes, index);
                continue;
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' if depth == 0 => return index,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        index += 1;
    }
}

/// Returns the index after the container that starts at `block_start`, using masks with one bit for each byte of a
/// block. Returns `None` on reaching a block with a backslash, which may escape a quote.
fn skip_container_with_simd(bytes: &[u8], mut block_start: usize) -> Option<usize> {
    let mut depth = 0;
    // All ones if the previous block ended inside a string, otherwise zero.
    let mut string_carry = 0;
    loop {
        let block = load_block(&bytes[block_start..]);
        if match_byte(block, b'\\') != 0 {
            return None;
        }
        // A byte is inside a string if an odd number of quotes precedes it.
        let string_mask = compute_prefix_xor(match_byte(block, b'"')) ^ string_carry;
        let folded_block = block | u8x32::splat(CURLY_BRACKET_BIT);
        let opening_mask = match_byte(folded_block, b'{');
        let mut bracket_mask = (opening_mask | match_byte(folded_block, b'}')) & !string_mask;
        while bracket_mask != 0 {
            let bit_index = bracket_mask.trailing_zeros();
            let is_opening = (opening_mask >> bit_index) & 1 == 1;
            depth += if is_opening { 1 } else { -1 };
            if depth == 0 {
                return Some(block_start + bit_index as usize + 1);
            }
            bracket_mask &= bracket_mask - 1;
        }
        block_start += BLOCK_BYTES;
        string_carry = (string_mask.cast_signed() >> (u32::BITS - 1)).cast_unsigned();
    }
}

/// Loads the first block of `bytes`, padded with zeros.
#[inline]
fn load_block(bytes: &[u8]) -> u8x32 {
    if let Some(&block) = bytes.first_chunk() {
        return u8x32::from_array(block);
    }
    let mut padded = [0; BLOCK_BYTES];
    padded[..bytes.len()].copy_from_slice(bytes);
    u8x32::from_array(padded)
}

#[inline]
fn match_byte(block: u8x32, byte: u8) -> u32 {
    block.simd_eq(u8x32::splat(byte)).to_bitmask()
}

/// Replaces each bit of `mask` with the XOR of itself and all lower bits.
#[inline]
fn compute_prefix_xor(mut mask: u32) -> u32 {
    for shift in [1, 2, 4, 8, 16] {
        mask ^= mask << shift;
    }
    mask
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::iterate_entries;

    fn generate_text(rng: &mut Rng) -> String {
        let mut alphabet = Vec::from_iter("ab{}[],:é;=".chars());
        // Escapes are rare, because one disables the SIMD path for its whole container.
        if rng.u8(..9) == 0 {
            alphabet.extend(['"', '\\']);
        }
        (0..rng.usize(..40)).map(|_| rng.choice(&alphabet).unwrap()).collect()
    }

    fn generate_value(rng: &mut Rng, max_depth: u8) -> Value {
        let text = generate_text(rng);
        let type_count = if max_depth == 0 { 2 } else { 4 };
        match rng.u8(..type_count) {
            0 => json!(rng.i32(..)),
            1 => json!(text),
            2 => (0..rng.u8(..5)).map(|_| generate_value(rng, max_depth - 1)).collect(),
            _ => (0..rng.u8(..5))
                .map(|index| (format!("{text}{index}"), generate_value(rng, max_depth - 1)))
                .collect(),
        }
    }

    /// Both script tiers use this scanner, so the differential tests between them cannot detect a defect in it.
    #[test]
    fn element_boundaries_match_serde_json() {
        for mut rng in (0..3000).map(Rng::with_seed) {
            let expected = Vec::from_iter((0..3).map(|_| generate_value(&mut rng, 4).to_string()));
            let array_json = format!("[{}]", expected.join(","));
            let actual = Vec::from_iter(iterate_entries(&array_json).map(|(_, element)| element));
            assert_eq!(actual, expected);
        }
    }
}
