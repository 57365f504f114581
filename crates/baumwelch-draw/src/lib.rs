//! Charts, heat maps and self-contained HTML pages for baumwelch's reports.
//!
//! Nothing here needs a display or a system font, and labels always stay text.
//!
//! ```
//! use baumwelch_draw::{HeatMap, Scale};
//!
//! let states = ["rain".to_owned(), "sun".to_owned()];
//! let map = HeatMap::new("Transitions", &states, &states, &[0.9, 0.1, 0.2, 0.8])
//!     .axes("From", "To")
//!     .scale(Scale::Probability);
//! assert!(map.to_svg().contains(">rain</text>"));
//! assert!(map.to_png().starts_with(b"\x89PNG"));
//! ```

mod chart;
mod colour;
mod heat_map;
mod page;
mod panels;
mod raster;
mod scene;
mod svg;

pub use chart::{Chart, Span, span};
pub use colour::{Rgb, state_colour};
pub use heat_map::{HeatMap, Scale};
pub use page::{TemplateError, page};
pub use panels::{Panel, Panels, Style};
