//! What comes out of drawing.

use rankfold_linalg::Mat;
use rankfold_viz::*;

#[test]
fn markup_in_a_label_stays_text() {
    let plot = Plot::new(Axis::linear("<script>"), Axis::log("a & b\u{1}"))
        .with(Series::line("</svg>", [(0.0, 0.0)]));
    let svg = Figure::new("", vec![Panel::new("", plot)]).svg();
    assert!(svg.contains("&lt;script&gt;") && svg.contains("a &amp; b"));
    assert!(svg.matches("</svg>").count() == 1 && !svg.contains('\u{1}'));
}

#[test]
fn a_heatmap_shows_each_sign_in_its_colour_and_missing_cells_in_grey() {
    let matrix = Mat::from_fn(1, 3, |_, j| [-1.0, f64::NAN, 1.0][j]);
    let figure =
        Figure::new("", vec![Panel::new("", Heatmap::new(matrix.as_ref(), Colours::Diverging, "value"))]);
    let picture = image::load_from_memory(&figure.png()).unwrap().into_rgb8();
    let [left, middle, right] =
        [2, 5, 7].map(|tenths| picture.get_pixel(picture.width() * tenths / 10, 300).0);
    assert!(left[2] > left[0] && right[0] > right[2]);
    assert_eq!(middle, [190; 3]);
}

#[test]
fn empty_constant_and_extreme_data_still_draws() {
    for values in [&[][..], &[0.0], &[5.0, 5.0], &[-1e308, 1e308], &[1e-320, 2e-320], &[f64::NAN]] {
        let matrix = Mat::from_fn(values.len(), 1, |i, _| values[i]);
        let plot =
            |axis: Axis| Plot::new(axis.clone(), axis).with(Series::indexed("", Style::Dashed, values));
        let panels = vec![
            Panel::new("", plot(Axis::linear(""))),
            Panel::new("", plot(Axis::log(""))),
            Panel::new("", Heatmap::new(matrix.as_ref(), Colours::Log, "")),
        ];
        assert!(Figure::new("", panels).png().starts_with(b"\x89PNG"));
    }
}
