//! A task's rows, in memory.

use crate::driver::{HeadRow, Storage, Write};
use crate::error::Result;
use crate::model::Instant;
use std::cell::RefCell;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Disk {
    pub head_row: Option<HeadRow>,
    pages: BTreeMap<u64, Vec<u8>>,
    steps: BTreeMap<u64, (Vec<u8>, Option<String>)>,
    spent_keys: Vec<u8>,
}

impl Disk {
    pub fn log(&self) -> Vec<u8> {
        let tail = self.head_row.iter().map(|row| row.tail.as_slice());
        let pages = self.pages.values().map(Vec::as_slice);
        pages.chain(tail).collect::<Vec<_>>().concat()
    }
}

impl Storage for RefCell<Disk> {
    fn head_row(&self) -> Result<Option<HeadRow>> {
        Ok(self.borrow().head_row.clone())
    }

    fn page(&self, offset: u64, limit: usize) -> Result<Option<(u64, Vec<u8>)>> {
        for (start, page) in &self.borrow().pages {
            let rest = page
                .get(offset.saturating_sub(*start) as usize..)
                .unwrap_or(&[]);
            if !rest.is_empty() {
                return Ok(Some((*start, rest[..limit.min(rest.len())].to_vec())));
            }
        }
        Ok(None)
    }

    fn last_steps_record(&self) -> Result<Option<String>> {
        let disk = self.borrow();
        Ok(disk
            .steps
            .values()
            .last()
            .and_then(|(_, record)| record.clone()))
    }

    fn steps(&self, start: u64) -> Result<Option<Vec<u8>>> {
        Ok(self
            .borrow()
            .steps
            .get(&start)
            .map(|(lines, _)| lines.clone()))
    }

    fn spent_keys(&self) -> Result<Vec<u8>> {
        Ok(self.borrow().spent_keys.clone())
    }

    fn touch(&self) -> Result<()> {
        Ok(())
    }

    fn write(&self, write: &Write<'_>) -> Result<()> {
        let mut disk = self.borrow_mut();
        assert_eq!(write.first, disk.head_row.is_none());
        disk.pages.retain(|start, _| !write.erased.contains(start));
        for (start, page) in write.pages() {
            assert!(disk.pages.insert(start, page).is_none());
        }
        if let Some(keys) = write.spent_keys {
            disk.spent_keys = keys.to_vec();
        }
        if write.erases_steps {
            disk.steps.clear();
        }
        for row in write.steps {
            let stored = (row.lines.to_vec(), row.record.map(String::from));
            assert!(disk.steps.insert(row.start, stored).is_none());
        }
        if let Some(row) = write.head_row {
            disk.head_row = Some(row.clone());
        }
        Ok(())
    }

    fn set_alarm(&self, _at: Option<Instant>) -> Result<()> {
        Ok(())
    }

    fn wipe(&self) -> Result<()> {
        self.take();
        Ok(())
    }
}
