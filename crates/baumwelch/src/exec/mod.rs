//! Threads, the instruction set, interruption and scratch memory.

mod engine;
mod isa;
mod scratch;
mod threads;

pub use engine::Engine;
pub use isa::Isa;
pub(crate) use isa::dispatch;
pub(crate) use scratch::{Recycled, Reusable};
