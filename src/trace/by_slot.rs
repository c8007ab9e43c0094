//! A value for each slot, for walks of the timeline, which stay with one slot for a whole block.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct BySlot<T> {
    current: Option<(u64, T)>,
    others: FxHashMap<u64, T>,
}

impl<T: Default> BySlot<T> {
    pub fn get(&self, slot: u64) -> Option<&T> {
        match &self.current {
            Some((current, value)) if *current == slot => Some(value),
            _ => self.others.get(&slot),
        }
    }

    #[inline]
    pub fn get_or_default(&mut self, slot: u64) -> &mut T {
        if let Some((before, value)) = self.current.take_if(|(current, _)| *current != slot) {
            self.others.insert(before, value);
        }
        let fetch = || (slot, self.others.remove(&slot).unwrap_or_default());
        &mut self.current.get_or_insert_with(fetch).1
    }
}

#[cfg(test)]
mod tests {
    use super::BySlot;

    #[test]
    fn each_slot_keeps_its_value() {
        let mut counts = BySlot::<u32>::default();
        [3, 3, 0, u64::MAX, 3, 0].into_iter().for_each(|slot| *counts.get_or_default(slot) += 1);
        let found = [0, 3, u64::MAX, 1].map(|slot| counts.get(slot).copied());
        assert_eq!(found, [Some(2), Some(3), Some(1), None]);
    }
}
