//! The file through which the workers say which addresses of one library they have executed.
//!
//! It holds 32-bit words: the number of hits, whether a worker has armed it, and three equally long lists.
//! Those are the sorted addresses, a flag for each, and the hits in order, each an address's place from 1.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Site;

const HEADER_WORDS: usize = 2;

pub(super) struct Breakpoints {
    file: File,
    /// The sites that start at each address.
    sites: Vec<Vec<Site>>,
    hits_taken: usize,
}

impl Breakpoints {
    pub fn create(path: &Path, table: Vec<(u32, Site)>) -> io::Result<Self> {
        let mut by_address = BTreeMap::<u32, Vec<Site>>::new();
        for (address, site) in table {
            by_address.entry(address).or_default().push(site);
        }
        let mut file = File::create_new(path)?;
        let words = [0; HEADER_WORDS].iter().chain(by_address.keys());
        file.write_all(&Vec::from_iter(words.flat_map(|word| word.to_le_bytes())))?;
        file.set_len(4 * (HEADER_WORDS + 3 * by_address.len()) as u64)?;
        Ok(Self { file, sites: by_address.into_values().collect(), hits_taken: 0 })
    }

    fn words(&self, start: usize, count: usize) -> io::Result<Vec<usize>> {
        let (mut file, mut bytes) = (&self.file, vec![0; 4 * count]);
        file.seek(SeekFrom::Start(4 * start as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word) as usize).collect())
    }

    /// Nothing unless a worker has loaded the library and could set its breakpoints.
    pub fn watched(&self) -> io::Result<Option<impl Iterator<Item = &Site>>> {
        Ok((self.words(1, 1)? == [1]).then(|| self.sites.iter().flatten()))
    }

    /// The sites that were hit since the last call.
    pub fn take_hits(&mut self) -> io::Result<Vec<Site>> {
        let count = self.words(0, 1)?[0].clamp(self.hits_taken, self.sites.len());
        let hits =
            self.words(HEADER_WORDS + 2 * self.sites.len() + self.hits_taken, count - self.hits_taken)?;
        self.hits_taken = count;
        Ok(hits
            .into_iter()
            .filter_map(|place| self.sites.get(place.checked_sub(1)?))
            .flatten()
            .cloned()
            .collect())
    }
}
