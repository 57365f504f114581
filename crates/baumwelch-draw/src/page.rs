//! The shell of a self-contained HTML page.

use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

/// A fault in a page's template, or a value that it names and was not given.
pub type TemplateError = minijinja::Error;

/// A complete page with its style inside, headed `title`.
///
/// `body` is a Jinja template that is filled from the fields of `values`. Every value is escaped
/// unless the template marks it `|safe`, as it must an SVG. The page loads nothing from elsewhere
/// and runs no script.
///
/// The style sheet knows `figure`, `table`, and the classes `row` (children side by side),
/// `scroll` (scrolls sideways), `note`, `warning` and `text` (a left-aligned table cell).
pub fn page(title: &str, body: &str, values: &impl Serialize) -> Result<String, TemplateError> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.set_trim_blocks(true);
    // The `.html` in these names is what turns escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("body.html", body)?;
    let values = context! { page_title => title, ..Value::from_serialize(values) };
    templates.get_template("page.html")?.render(values)
}
