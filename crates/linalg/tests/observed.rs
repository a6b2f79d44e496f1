//! Partly observed matrices.

use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Observed, Operand, c64};

#[test]
fn entries_in_any_order_are_sorted_and_zeros_are_kept() {
    let observed = Observed::new((3, 4), &[(2, 3, 1.0), (0, 1, 0.0), (2, 0, 5.0)]).unwrap();
    assert_eq!(observed.iter().collect::<Vec<_>>(), [(0, 1, 0.0), (2, 0, 5.0), (2, 3, 1.0)]);
    assert_eq!(observed.transposed().iter().collect::<Vec<_>>(), [(0, 2, 5.0), (1, 0, 0.0), (3, 2, 1.0)]);
    assert_eq!(Observed::from_dense(observed.to_dense(f64::NAN).as_ref()).unwrap(), observed);
    assert_eq!(observed.pattern().row_counts(), [1, 0, 2]);
}

#[test]
fn a_bad_entry_is_refused_with_its_place() {
    let fault = |triplets: &[(u32, u32, f64)]| Observed::new((2, 2), triplets).unwrap_err().to_string();
    assert_eq!(
        fault(&[(1, 0, 1.0), (0, 0, 1.0), (1, 0, 2.0)]),
        "the entry at row 2, column 1 is given twice"
    );
    assert_eq!(fault(&[(0, 2, 1.0)]), "the entry at row 1, column 3 is outside a 2×2 matrix");
    assert_eq!(fault(&[(0, 0, f64::INFINITY)]), "the entry at row 1, column 1 is not a finite number");
    assert!(Observed::<f64>::new((usize::MAX, 1), &[]).is_err());
}

#[test]
fn a_hold_out_puts_every_entry_in_exactly_one_part() {
    let all = Observed::from_dense(gaussian::<f64>(7, 5, &mut seeded(1)).as_ref()).unwrap();
    let (rest, held) = all.hold_out(9, &mut seeded(2));
    assert_eq!((rest.count(), held.count()), (26, 9));
    assert_eq!(rest.to_dense(0.0) + held.to_dense(0.0), all.to_dense(0.0));
}

#[test]
fn products_match_dense_ones() {
    let generator = &mut seeded(1);
    let sparse =
        Observed::from_dense(gaussian::<c64>(6, 4, generator).as_ref()).unwrap().hold_out(9, generator).0;
    let (dense, right, left) =
        (sparse.to_dense(c64::ZERO), gaussian(4, 3, generator), gaussian(6, 3, generator));
    assert!((sparse.times(right.as_ref()) - dense.as_ref().times(right.as_ref())).norm_max() < 1e-12);
    assert!(
        (sparse.adjoint_times(left.as_ref()) - dense.as_ref().adjoint_times(left.as_ref())).norm_max()
            < 1e-12
    );
}
