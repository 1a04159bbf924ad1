// SPDX-License-Identifier: GPL-2.0 OR MIT
//! What Rust programs do: iterators, trait objects, channels, and panics that are caught.
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::{panic, thread};

mod parse {
    pub struct Tally<'a>(pub &'a mut usize);

    impl Drop for Tally<'_> {
        fn drop(&mut self) {
            *self.0 += self.0.to_string().len();
        }
    }

    #[inline(never)]
    pub fn digits(text: &str, depth: u32) -> usize {
        let mut seen: usize = 0;
        let _tally = Tally(&mut seen);

        match depth {
            0 if text.ends_with('7') => panic!("unlucky: {}", text),
            0 => text.chars().filter(char::is_ascii_digit).count(),
            3 => std::panic::catch_unwind(|| digits(text, depth - 1)).unwrap_or(0),
            _ => digits(text, depth - 1) + 1,
        }
    }
}

#[inline(never)]
fn count(rounds: usize, measure: &dyn Fn(&str) -> usize) -> usize {
    let mut lengths: BTreeMap<String, usize> = BTreeMap::new();

    for round in 0..rounds {
        let text: String = format!("round {}", round * 31);
        *lengths.entry(text.clone()).or_default() += measure(&text);
    }
    let mut values: Vec<usize> = lengths.into_values().collect();
    values.sort_by_key(|value| value % 5);
    values.iter().sum()
}

fn main() {
    let (sender, receiver) = mpsc::channel::<usize>();

    panic::set_hook(Box::new(|_| {}));
    let threads: Vec<thread::JoinHandle<()>> = (0..2)
        .map(|index: u32| {
            let sender = sender.clone();
            thread::spawn(move || {
                sender.send(count(60, &|text| parse::digits(text, 4 + index))).unwrap();
                parse::digits("7", 2 * index);
            })
        })
        .collect();
    drop(sender);
    let total: usize = receiver.iter().sum::<usize>() + count(60, &|text| parse::digits(text, 5));
    let failed: usize = threads.into_iter().filter_map(|thread| thread.join().err()).count();
    println!("{} {}", total, failed);
}
