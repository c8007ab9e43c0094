//! Whole-run totals. Each row belongs to one slot, so it is updated without a lock.

use crate::Word;
use crate::api::FunctionId;
use crate::layout::NO_FUNCTION;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

/// What a row counts, and so what its subject means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Timed calls. The subject is an attribute, a copy's route or a label, where there is one.
    Call,
    /// Successful launches. The subject is a launch definition, or 0 for "(other)".
    Launch,
    /// The same, during a graph capture.
    Captured,
    /// Failed outermost calls. The subject is a failure definition.
    Failure,
    /// Any other calls that returned a status. The subject is the status.
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowKey {
    pub class: Class,
    pub function: FunctionId,
    /// The driver call that shares this runtime call's clock reads and record.
    pub inner: FunctionId,
    pub nested: bool,
    /// Whether the call started the driver or created a context.
    pub startup: bool,
    pub subject: u32,
}

impl RowKey {
    #[inline]
    pub fn new(class: Class, function: FunctionId, nested: bool, subject: u32) -> Self {
        Self { class, function, inner: NO_FUNCTION, nested, startup: false, subject }
    }

    #[inline]
    pub fn pack(self) -> u64 {
        u64::from(self.subject) << 32
            | u64::from(self.startup) << 29
            | u64::from(self.nested) << 28
            | (self.class as u64) << 24
            | u64::from(self.inner) << 12
            | u64::from(self.function)
    }

    pub fn unpack(word: u64) -> Option<Self> {
        use Class::*;
        Some(Self {
            class: *[Call, Launch, Captured, Failure, Status].get((word >> 24 & 0xf) as usize)?,
            function: (word & 0xfff) as FunctionId,
            inner: (word >> 12 & 0xfff) as FunctionId,
            nested: word >> 28 & 1 == 1,
            startup: word >> 29 & 1 == 1,
            subject: (word >> 32) as u32,
        })
    }
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Row {
    pub key: Word,
    pub slot: Word,
    pub count: Word,
    pub ticks: Word,
    /// The part of `ticks` that went to timed calls under these.
    pub nested_ticks: Word,
    /// Bytes copied or allocated. In a failure's row, how many a retry made good.
    pub amount: Word,
    /// The samples that were trivial, which stand for the calls that were not timed.
    pub trivial_count: Word,
    pub trivial_ticks: Word,
}

/// How much of a row's time came from one site.
#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct SiteWeight {
    pub key: Word,
    pub slot: Word,
    pub site: Word,
    /// An estimate from a time-weighted sample.
    pub ticks: Word,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_survives_packing() {
        let key = RowKey { inner: 7, startup: true, ..RowKey::new(Class::Status, 0xffe, true, !0) };
        assert_eq!(RowKey::unpack(key.pack()), Some(key));
        assert_eq!(RowKey::unpack(0xf << 24), None);
    }
}
