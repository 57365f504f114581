//! Writes a scene as PNG, with the built-in font.

use ab_glyph::{ScaleFont, point};

use crate::colour::Rgb;
use crate::scene::{Anchor, Scene, Text, font, text_width};

pub(crate) fn render(scene: &Scene) -> Vec<u8> {
    let width = scene.width as usize;
    let mut pixels = vec![Rgb::WHITE.0; width * scene.height as usize];
    for rectangle in &scene.rectangles {
        let rows = pixels.chunks_exact_mut(width).skip(rectangle.y as usize);
        for row in rows.take(rectangle.height as usize) {
            row[rectangle.x as usize..][..rectangle.width as usize].fill(rectangle.fill.0);
        }
    }
    for text in &scene.texts {
        draw_text(&mut pixels, width, text);
    }

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, scene.width, scene.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Up);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels.as_flattened()))
        .expect("a scene has a positive size, and writing to memory cannot fail");
    file
}

fn draw_text(pixels: &mut [[u8; 3]], width: usize, text: &Text) {
    let font = font(text.size);
    let length = text_width(&text.content, text.size) as f32;
    let mut pen = match text.anchor {
        Anchor::Start => 0.0,
        Anchor::Middle => -(length / 2.0).round(),
        Anchor::End => -length,
    };
    for letter in text.content.chars() {
        let mut glyph = font.scaled_glyph(letter);
        glyph.position = point(pen, 0.0);
        pen += font.h_advance(glyph.id);
        let Some(outline) = font.outline_glyph(glyph) else { continue };
        let corner = outline.px_bounds().min;
        outline.draw(|along, down, coverage| {
            let along = corner.x as isize + along as isize;
            let down = corner.y as isize + down as isize;
            let (right, below) = if text.upright { (down, -along) } else { (along, down) };
            let x = (text.x as usize).checked_add_signed(right).filter(|&x| x < width);
            let y = (text.y as usize).checked_add_signed(below);
            if let Some(pixel) = x.zip(y).and_then(|(x, y)| pixels.get_mut(y * width + x)) {
                *pixel = Rgb(*pixel).towards(Rgb::INK, f64::from(coverage.min(1.0))).0;
            }
        });
    }
}
