//! A smooth first guess at the holes.

/// Passes in which each hole takes the mean of its four neighbours. The coarser grid has done the rest.
const SMOOTHING: usize = 10;

/// Fills the holes of a plane that is stored column by column, from a half-size copy that is filled likewise.
/// Some pixel must be known.
pub fn fill(plane: &mut [f32], holes: &[bool], height: usize) {
    let lost: Vec<usize> = (0..plane.len()).filter(|&at| holes[at]).collect();
    if lost.is_empty() {
        return;
    }
    let (width, half) = (plane.len() / height, height.div_ceil(2));
    let parent = |at: usize| at / height / 2 * half + at % height / 2;
    let (mut coarse, mut counts) = (vec![0.0; half * width.div_ceil(2)], vec![0.0; half * width.div_ceil(2)]);
    for at in (0..plane.len()).filter(|&at| !holes[at]) {
        coarse[parent(at)] += plane[at];
        counts[parent(at)] += 1.0;
    }
    coarse.iter_mut().zip(&counts).for_each(|(sum, count)| *sum /= count);
    fill(&mut coarse, &counts.iter().map(|&count| count == 0.0).collect::<Vec<_>>(), half);
    lost.iter().for_each(|&at| plane[at] = coarse[parent(at)]);

    for &at in std::iter::repeat_n(&lost, SMOOTHING).flatten() {
        plane[at] = around(plane, at, height);
    }
}

/// The root mean square distance of known pixels from their neighbours' mean: about what interpolation misses.
pub fn roughness(planes: &[Vec<f32>], holes: &[bool], height: usize) -> f32 {
    let (mut squares, mut count) = (0.0, 0.0);
    for plane in planes {
        for at in (0..holes.len()).filter(|&at| !holes[at]) {
            (squares, count) =
                (squares + f64::from(plane[at] - around(plane, at, height)).powi(2), count + 1.0);
        }
    }
    f64::sqrt(squares / count) as f32
}

/// The mean of a pixel's four neighbours. Beyond an edge, the pixel stands in for its neighbour.
fn around(plane: &[f32], at: usize, height: usize) -> f32 {
    let (above, below) =
        (at - usize::from(!at.is_multiple_of(height)), at + usize::from(!(at + 1).is_multiple_of(height)));
    let (left, right) =
        (at.checked_sub(height).unwrap_or(at), if at + height < plane.len() { at + height } else { at });
    (plane[above] + plane[below] + plane[left] + plane[right]) / 4.0
}
