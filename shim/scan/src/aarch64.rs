//! Reads as much A64 code as finding and patching a runtime takes.

use std::mem::{replace, take};

fn instructions(start: u64, code: &[u8]) -> impl Iterator<Item = (u64, u32)> {
    let words = code.as_chunks().0.iter().zip(0u64..);
    words.map(move |(word, index)| (start.wrapping_add(4 * index), u32::from_le_bytes(*word)))
}

/// The low `bits` of the field, with their sign.
fn signed(field: u32, bits: u32) -> i64 {
    i64::from((field << (u32::BITS - bits)) as i32 >> (u32::BITS - bits))
}

/// Whether a function's first instruction does the same at any address, and opens a frame, which
/// no loop comes back to.
pub fn is_movable(instruction: u32) -> bool {
    instruction & 0xffe0_03e0 == 0xa9a0_03e0 // stp xN, xM, [sp, #-n]!
        || instruction & 0xff80_03ff == 0xd100_03ff // sub sp, sp, #n
        || [0xd503_233f, 0xd503_237f, 0xd503_245f].contains(&instruction) // paciasp, pacibsp, bti c
}

/// Visits the place and the result of each addition of a constant to a page's address. Compilers
/// reach neighbouring constants from one anchor, so a result that is added to again is left out.
/// Other writes to the registers are not followed, so some results are wrong.
pub fn loaded_addresses(start: u64, code: &[u8], mut visit: impl FnMut(u64, u64)) {
    // Each value, with the place that made it while that is still to be visited.
    let mut registers: [Option<(u64, Option<u64>)>; 32] = [None; _];
    let mut retire = |old| {
        if let Some((value, Some(at))) = old {
            visit(at, value);
        }
    };
    for (at, word) in instructions(start, code) {
        let (target, source) = (word as usize & 31, word as usize >> 5 & 31);
        let value = if is_movable(word) {
            take(&mut registers).into_iter().for_each(&mut retire);
            continue;
        } else if word & 0x9f00_0000 == 0x9000_0000 {
            // adrp
            let pages = signed((word >> 5 & 0x7_ffff) << 2 | word >> 29 & 3, 21);
            Some(((at & !0xfff).wrapping_add_signed(pages << 12), None))
        } else if word & 0xbf80_0000 == 0x9100_0000 {
            // add or sub xN, xM, #n
            let amount = u64::from(word >> 10 & 0xfff) << (12 * (word >> 22 & 1));
            let amount = if word >> 30 & 1 == 1 { amount.wrapping_neg() } else { amount };
            registers[source].as_mut().map(|(base, made)| {
                *made = None;
                (base.wrapping_add(amount), Some(at))
            })
        } else {
            continue;
        };
        retire(replace(&mut registers[target], value));
    }
    registers.into_iter().for_each(retire);
}

/// The targets of the direct calls, in order.
pub fn callees(start: u64, code: &[u8]) -> Vec<u64> {
    let calls = instructions(start, code).filter(|(_, word)| word >> 26 == 0b10_0101); // bl
    calls.map(|(at, word)| at.wrapping_add_signed(4 * signed(word, 26))).collect()
}

/// The first constant that a short function loads.
pub fn stored_constant(code: [u8; 16]) -> Option<u32> {
    let (_, word) = instructions(0, &code).find(|(_, word)| word >> 21 == 0x294)?; // movz wN, #n
    Some(word >> 5 & 0xffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_opening_of_a_frame_is_moved() {
        let [stp, sub, paciasp] = [0xa9b2_7bfd, 0xd108_43ff, 0xd503_233f];
        let [adrp, branch, cbz, mov] = [0xf0ff_ffc2, 0x1400_0004, 0xb400_00a0, 0xaa00_03e1];
        assert!([stp, sub, paciasp].into_iter().all(is_movable));
        assert!(![adrp, branch, cbz, mov].into_iter().any(is_movable));
    }

    #[test]
    fn addresses_and_calls_are_decoded() {
        // adrp x2, 0x26000; add x3, x2, #0x520; add x4, x3, #0x90; bl 0x2b660
        let code = [0xf0ff_ffc2_u32, 0x9114_8043, 0x9102_4064, 0x97ff_fffd].map(u32::to_le_bytes);
        let mut loaded = Vec::new();
        loaded_addresses(0x2b660, code.as_flattened(), |_, address| loaded.push(address));
        assert_eq!(loaded, [0x265b0]);
        assert_eq!(callees(0x2b660, code.as_flattened()), [0x2b660]);
    }
}
