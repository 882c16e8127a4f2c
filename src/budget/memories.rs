//! What the isolate's task objects remember of their storage. An object lives for as long as anyone
//! polls it, so there may be thousands. Past a limit, those that changed longest ago must forget.

use hashlink::LinkedHashMap;
use std::rc::Rc;

/// Besides the one that is in use.
const MAX_REMEMBERED_BYTES: usize = 6 * 1024 * 1024;

/// Something that can be read again.
pub trait Memory {
    fn forget(&self);
}

#[derive(Default)]
pub struct Memories {
    /// Each under its address, with its size. Oldest first.
    kept: LinkedHashMap<*const (), (Rc<dyn Memory>, usize)>,
    bytes: usize,
}

impl Memories {
    /// Notes a memory's new size. Only others are made to forget.
    pub fn on_change(&mut self, memory: Rc<dyn Memory>, bytes: usize) {
        self.remove(&*memory);
        self.forget(self.bytes.saturating_sub(MAX_REMEMBERED_BYTES));
        self.kept.insert(address(&*memory), (memory, bytes));
        self.bytes += bytes;
    }

    /// Frees so much, and says so. If it has less, it frees nothing.
    pub(super) fn forget(&mut self, bytes: usize) -> bool {
        let Some(left) = self.bytes.checked_sub(bytes) else {
            return false;
        };
        while self.bytes > left
            && let Some((_, (oldest, its_bytes))) = self.kept.pop_front()
        {
            oldest.forget();
            self.bytes -= its_bytes;
        }
        true
    }

    pub fn remove(&mut self, memory: &dyn Memory) {
        if let Some((_, bytes)) = self.kept.remove(&address(memory)) {
            self.bytes -= bytes;
        }
    }
}

fn address(memory: &dyn Memory) -> *const () {
    std::ptr::from_ref(memory).cast()
}
