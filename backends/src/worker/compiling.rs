//! Tells a driver that is compiling a pipeline from one that hangs.
//!
//! No backend says which it is doing, and both keep a core busy. But a compiler keeps touching new
//! memory, and a thread that waits for a kernel does not.

use std::time::Duration;

/// Fewer new pages than this are a driver's housekeeping.
const LEAST_PAGES: u64 = 64;
/// A loop that allocates without end is a hang too.
const MOST_TIMEOUTS: u32 = 20;

/// Watches one program's execution, half a timeout at a time.
pub(super) struct Patience {
    timeout: Duration,
    /// When the present half ends, from the start of the program.
    due: Duration,
    pages: Option<u64>,
}

impl Patience {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, due: timeout / 2, pages: None }
    }

    /// `touched_pages` is the process's count so far, and gives nothing where compiling is no excuse.
    pub(super) fn is_over(&mut self, elapsed: Duration, touched_pages: impl FnOnce() -> Option<u64>) -> bool {
        if elapsed < self.due {
            return false;
        }
        let (before, now) = (self.pages, touched_pages());
        let is_compiling = before.zip(now).is_some_and(|(before, now)| now >= before + LEAST_PAGES);
        let is_first_half = self.due < self.timeout;
        self.pages = now;
        self.due = self.due.saturating_add(self.timeout / 2).max(self.timeout);
        !is_first_half && (!is_compiling || elapsed >= self.timeout.saturating_mul(MOST_TIMEOUTS))
    }
}

/// The minor page faults of a process. Only Linux tells.
pub(super) fn touched_pages(process: u32) -> Option<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(7)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a timeout of 30 seconds.
    fn second_of_hang(pages_at: impl Fn(u64) -> Option<u64>) -> u64 {
        let mut patience = Patience::new(Duration::from_secs(30));
        (0..).find(|&second| patience.is_over(Duration::from_secs(second), || pages_at(second))).unwrap()
    }

    #[test]
    fn a_hang_costs_one_timeout_and_compiling_gets_more_up_to_a_limit() {
        assert_eq!(second_of_hang(|_| None), 30);
        assert_eq!(second_of_hang(|second| Some(1000 * second.min(2) + second)), 30);
        assert_eq!(second_of_hang(|second| Some(1000 * second.min(100))), 120);
        assert_eq!(second_of_hang(|second| Some(1000 * second)), 600);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn new_memory_is_counted() {
        let before = touched_pages(std::process::id()).unwrap();
        std::hint::black_box(vec![1_u8; 256 << 20]);
        assert!(touched_pages(std::process::id()).unwrap() >= before + LEAST_PAGES);
    }
}
