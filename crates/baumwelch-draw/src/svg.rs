//! Writes a scene as SVG.

use std::fmt::{self, Write};

use crate::colour::Rgb;
use crate::scene::{Anchor, Paint, Path, Rectangle, Scene, Text};

/// Makes `text` safe as the content or quoted attribute of an SVG or HTML element.
///
/// Control characters, which XML cannot hold, become U+FFFD.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                escaped.push(char::REPLACEMENT_CHARACTER);
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

pub(crate) fn render(scene: &Scene) -> String {
    let mut svg = String::new();
    write_scene(&mut svg, scene).expect("writing to a string cannot fail");
    svg
}

fn write_scene(svg: &mut String, scene: &Scene) -> fmt::Result {
    let Scene { width, height, .. } = scene;
    writeln!(
        svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{}\" \
         font-family=\"DejaVu Sans, Helvetica, Arial, sans-serif\" fill=\"{}\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"#ffffff\"/>\n\
         <g shape-rendering=\"crispEdges\">",
        escape(&scene.title),
        Rgb::INK
    )?;
    for Rectangle { x, y, width, height, fill, tooltip } in &scene.rectangles {
        write!(svg, r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}""#)?;
        match tooltip {
            Some(tooltip) => writeln!(svg, "><title>{}</title></rect>", escape(tooltip))?,
            None => svg.push_str("/>\n"),
        }
    }
    svg.push_str("</g>\n");
    for Path { runs, colour, paint } in &scene.paths {
        svg.push_str("<path d=\"");
        for run in runs {
            // The line of length 0 makes a lone point a dot.
            run.first().map_or(Ok(()), |(x, y)| write!(svg, "M{x:.1} {y:.1}h0"))?;
            for (before, &(x, y)) in run.iter().zip(run.iter().skip(1)) {
                match (before.0 == x, before.1 == y) {
                    (_, true) => write!(svg, "H{x:.1}")?,
                    (true, _) => write!(svg, "V{y:.1}")?,
                    _ => write!(svg, "L{x:.1} {y:.1}")?,
                }
            }
        }
        match paint {
            Paint::Fill { opacity } => writeln!(svg, r#"" fill="{colour}" opacity="{opacity}"/>"#)?,
            Paint::Stroke { width } => writeln!(
                svg,
                "\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" \
                 stroke-linecap=\"round\" stroke-linejoin=\"round\"/>"
            )?,
        }
    }
    for Text { x, y, size, anchor, upright, content } in &scene.texts {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        write!(svg, r#"<text x="{x}" y="{y}" font-size="{size}" text-anchor="{anchor}""#)?;
        if *upright {
            write!(svg, r#" transform="rotate(-90 {x} {y})""#)?;
        }
        writeln!(svg, ">{}</text>", escape(content))?;
    }
    svg.write_str("</svg>\n")
}
