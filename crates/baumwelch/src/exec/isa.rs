//! The choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::Level;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    name: &'static str,
    pub(crate) level: Level,
}

impl Isa {
    /// Every instruction set that the engine can use here, fastest first.
    pub fn available() -> Vec<Self> {
        let detected = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [
            ("avx512", detected.as_avx512().map(Level::Avx512)),
            ("avx2", detected.as_avx2().map(Level::Avx2)),
            ("sse2", detected.as_sse2().map(Level::Sse2)),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels =
            [(if cfg!(target_arch = "aarch64") { "neon" } else { "portable" }, Some(detected))];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// `avx512`, `avx2`, `sse2`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether a vector of eight numbers fits one register.
    pub(crate) fn is_wide(self) -> bool {
        self.name == "avx512"
    }
}

impl Default for Isa {
    /// The available set that the environment variable `BAUMWELCH_ISA` names, else the fastest.
    fn default() -> Self {
        static CHOSEN: LazyLock<Isa> = LazyLock::new(|| {
            let available = Isa::available();
            let wanted = std::env::var("BAUMWELCH_ISA").unwrap_or_default();
            let named = available.iter().find(|isa| isa.name.eq_ignore_ascii_case(&wanted));
            *named.unwrap_or(&available[0])
        });
        *CHOSEN
    }
}

/// `dispatch!(isa, simd => kernel(simd, ...))` runs a kernel compiled for `isa`.
///
/// On x86-64 it leaves out SSE4.2, which would add a copy of every kernel and no speed.
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $kernel:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $isa.level {
            fearless_simd::Level::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $kernel),
            fearless_simd::Level::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $kernel),
            level => {
                let $simd = level.as_sse2().expect("x86-64 includes SSE2");
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $kernel)
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($isa.level, $simd => $kernel);
        result
    }};
}
pub(crate) use dispatch;
