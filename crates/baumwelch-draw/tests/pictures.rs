//! What the pictures and pages promise.

use baumwelch_draw::{HeatMap, page, state_colour};
use minijinja::context;

#[test]
fn values_are_escaped_unless_marked_safe() {
    let values = context! { name => "<b>", chart => "<svg/>" };
    let html = page("a<i>", "<p>{{ name }}</p>{{ chart|safe }}", &values).unwrap();
    assert!(html.contains("<h1>a&lt;i&gt;</h1>"));
    assert!(html.contains("<p>&lt;b&gt;</p><svg/>"));
}

#[test]
fn two_hundred_states_get_distinct_colours() {
    let colours: std::collections::HashSet<_> = (0..200).map(|s| state_colour(s).0).collect();
    assert_eq!(colours.len(), 200);
}

#[test]
fn labels_stay_text() {
    let labels = ["<script>&\"\u{1}".to_owned()];
    let svg = HeatMap::new(&labels[0], &labels, &labels, &[1.0]).to_svg();
    assert!(!svg.contains("<script") && !svg.contains('\u{1}'));
    assert!(svg.contains("&lt;script&gt;&amp;&quot;"));
}

#[test]
fn an_empty_map_is_still_a_picture() {
    assert!(HeatMap::new("", &[], &[], &[]).to_png().starts_with(b"\x89PNG"));
}
