//! The default and the textbook method against known truths, a plain reference and the optimality conditions.

use rankfold_admm_core::{Fixed, Silent, Status};
use rankfold_eval::pursuit::{Spectrum, absolute_misfit};
use rankfold_eval::relative_error;
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, Scalar, SvdMethod, c32, c64, cast, map, product, spectral_norm, thin_svd};
use rankfold_prox_ops::{Columnwise, Soft};
use rankfold_rpca::*;
use rankfold_synth::corrupted::{Corrupted, Factors, Parts};

fn planted(rows: usize, cols: usize, rank: usize) -> Corrupted {
    Corrupted { rows, cols, rank, ..Corrupted::default() }
}

fn usual() -> Parts {
    planted(150, 120, 4).generate(1).unwrap()
}

fn textbook() -> Options {
    Options { method: Method::Alm, ..Options::default() }
}

fn solved<T: Scalar>(data: &Mat<T>, options: &Options) -> Decomposition<T> {
    let parts = decompose(data.as_ref(), options).unwrap();
    assert_eq!(parts.report.status, Status::Solved);
    parts
}

fn error<T: Scalar>(parts: &Decomposition<T>, truth: &Mat<T>) -> f64 {
    relative_error(parts.dense_low_rank().as_ref(), truth.as_ref())
}

#[track_caller]
fn assert_recovers<T: Scalar>(data: &Mat<T>, truth: &Mat<T>) {
    let error = error(&solved(data, &Options::default()), truth);
    assert!(error < 1e-6, "error {error:e}");
}

fn objective(data: &Mat<f64>, parts: &Decomposition<f64>) -> f64 {
    let low_rank = parts.dense_low_rank();
    Spectrum::of(low_rank.as_ref()).unwrap().nuclear_norm()
        + parts.lambda * absolute_misfit(data.as_ref(), low_rank.as_ref())
}

#[test]
fn exact_data_gives_the_true_rank_and_support() {
    let truth = usual();
    let parts = solved(&truth.data, &Options::default());
    assert!(error(&parts, &truth.low_rank) < 1e-7 && parts.low_rank.rank() == 4);
    let support = |sparse: &Mat<f64>| map(sparse.as_ref(), |x| f64::from(x != 0.0));
    assert_eq!(support(&parts.sparse), support(&truth.sparse));
    assert!(parts.report.warnings.is_empty());
}

#[test]
fn fifty_small_draws_are_recovered_unless_the_truth_is_not_the_optimum() {
    for seed in 0..50 {
        let truth = Corrupted::default().generate(seed).unwrap();
        let parts = solved(&truth.data, &Options::default());
        let at_truth = Spectrum::of(truth.low_rank.as_ref()).unwrap().nuclear_norm()
            + parts.lambda * truth.sparse.norm_l1();
        assert!(
            error(&parts, &truth.low_rank) < 1e-6 || objective(&truth.data, &parts) < at_truth,
            "seed {seed}"
        );
    }
}

#[test]
fn huge_outliers_offsets_and_scales_do_no_harm() {
    let Parts { mut data, low_rank, .. } = usual();
    let changes: [fn(f64) -> f64; 5] =
        [|x| x * 1e100, |x| x * 1e-100, |x| x * 1e300, |x| x + 100.0, |x| x + 1e6];
    for change in changes {
        assert_recovers(&map(data.as_ref(), change), &map(low_rank.as_ref(), change));
    }
    data[(3, 4)] = 1e12;
    assert_recovers(&data, &low_rank);
}

#[test]
fn an_offset_does_not_hide_an_error_in_the_rest() {
    let truth = usual();
    let parts = solved(&map(truth.data.as_ref(), |x| x + 1e6), &Options::default());
    let rest = map(parts.dense_low_rank().as_ref(), |x| x - 1e6);
    assert!(relative_error(rest.as_ref(), truth.low_rank.as_ref()) < 1e-6);
}

#[test]
fn missing_entries_are_filled() {
    let truth = Corrupted { missing: 0.6, ..planted(200, 200, 4) }.generate(2).unwrap();
    assert_recovers(&truth.data, &truth.low_rank);
    let Parts { mut data, low_rank, .. } = usual();
    data[(0, 0)] = f64::NAN;
    for options in [Options::default(), textbook()] {
        let parts = decompose(data.as_ref(), &options).unwrap();
        assert!(
            (parts.dense_low_rank()[(0, 0)] - low_rank[(0, 0)]).abs() < 1e-3 && parts.sparse[(0, 0)] == 0.0
        );
    }
}

#[test]
fn every_scalar_type_and_orientation_is_recovered() {
    let Parts { data, low_rank, .. } = usual();
    assert_recovers(&data.transpose().to_owned(), &low_rank.transpose().to_owned());
    for scale in [1e-15, 1.0, 1e15] {
        assert_recovers(
            &map(data.as_ref(), |x| (x * scale) as f32),
            &map(low_rank.as_ref(), |x| (x * scale) as f32),
        );
    }
    let generator = &mut seeded(3);
    let complex =
        product(gaussian::<c64>(150, 3, generator).as_ref(), gaussian::<c64>(3, 120, generator).as_ref());
    let errors = &data - &low_rank;
    let corrupted = Mat::from_fn(150, 120, |i, j| complex[(i, j)] + c64::cis(i as f64) * errors[(i, j)]);
    assert_recovers(&corrupted, &complex);
    assert_recovers::<c32>(&cast(corrupted.as_ref()), &cast(complex.as_ref()));
    assert!(error(&decompose(corrupted.as_ref(), &textbook()).unwrap(), &complex) < 1e-4);
}

#[test]
fn permuting_rows_and_columns_permutes_a_noisy_answer() {
    let data = Corrupted { noise: 0.3, ..planted(41, 31, 2) }.generate(13).unwrap().data;
    let shuffled = |matrix: &Mat<f64>| Mat::from_fn(41, 31, |i, j| matrix[(i * 7 % 41, j * 11 % 31)]);
    for (options, tol) in [(Options { tol: Some(1e-9), ..Options::default() }, 1e-4), (textbook(), 1e-8)] {
        let low_rank = decompose(data.as_ref(), &options).unwrap().dense_low_rank();
        assert!(error(&decompose(shuffled(&data).as_ref(), &options).unwrap(), &shuffled(&low_rank)) < tol);
    }
}

#[test]
fn the_first_penalty_and_the_threads_do_not_change_the_answer() {
    let truth = planted(900, 400, 12).generate(4).unwrap();
    for (mu, threads) in [(1e-9, 1), (1e-2, 3), (1e5, 2)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let parts = pool.install(|| solved(&truth.data, &Options { mu: Some(mu), ..Options::default() }));
        assert!(error(&parts, &truth.low_rank) < 1e-6);
    }
}

#[test]
fn long_matrices_are_recovered_in_a_few_iterations() {
    for (rows, cols) in [(8000, 60), (70, 6000)] {
        let truth = planted(rows, cols, 3).generate(14).unwrap();
        let parts = solved(&truth.data, &Options::default());
        assert!(error(&parts, &truth.low_rank) < 1e-7 && parts.report.iterations < 30);
    }
}

#[test]
fn a_matrix_at_the_edge_of_recovery_is_proved() {
    let truth = Corrupted { outliers: 0.3, ..planted(500, 500, 10) }.generate(15).unwrap();
    let parts = solved(&truth.data, &Options::default());
    assert!(error(&parts, &truth.low_rank) < 1e-6 && parts.report.iterations < 150);
}

#[test]
fn each_method_agrees_across_precisions_threads_and_orientations_on_noisy_data() {
    let data = Corrupted { noise: 0.1, ..planted(1400, 200, 3) }.generate(16).unwrap().data;
    let on_threads = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let modelled = Options { noise: Some(Noise::Sigma(0.1)), ..Options::default() };
    for options in [Options::default(), modelled, Options { tol: Some(1e-5), ..textbook() }] {
        let parts = on_threads(1).install(|| decompose(data.as_ref(), &options)).unwrap();
        let single: Mat<f32> = cast(data.transpose());
        let other = on_threads(2).install(|| decompose(single.as_ref(), &options)).unwrap();
        assert!(
            parts.report.status.is_success()
                && other.report.status.is_success()
                && parts.report.iterations < 80
        );
        assert!((other.report.objective.unwrap() / parts.report.objective.unwrap() - 1.0).abs() < 1e-4);
        assert!(error(&other, &cast(parts.dense_low_rank().transpose())) < 2e-3, "{options:?}");
    }
}

#[test]
fn the_textbook_method_scales_with_its_data() {
    let Parts { data, low_rank, .. } = usual();
    for scale in [1e-100, 255.0, 1e100] {
        let [data, truth] = [&data, &low_rank].map(|matrix| map(matrix.as_ref(), |x| x * scale));
        assert!(error(&decompose(data.as_ref(), &textbook()).unwrap(), &truth) < 1e-5);
    }
    for scale in [1e-15, 1e15] {
        let [data, truth] = [&data, &low_rank].map(|matrix| map(matrix.as_ref(), |x| (x * scale) as f32));
        assert!(error(&decompose(data.as_ref(), &textbook()).unwrap(), &truth) < 1e-4);
    }
}

#[test]
fn a_huge_outlier_does_not_pass_the_textbook_method_in_silence() {
    let Parts { mut data, .. } = usual();
    data[(3, 4)] = 1e12;
    let report = decompose(data.as_ref(), &textbook()).unwrap().report;
    assert!(report.warnings.iter().any(|warning| warning.contains("`method` auto")), "{report:?}");
}

#[test]
fn zero_and_repeated_lines_are_kept() {
    let Parts { data, low_rank, .. } = usual();
    let edited = |matrix: &Mat<f64>| {
        Mat::from_fn(150, 122, |i, j| if i == 7 || j == 121 { 0.0 } else { matrix[(i, j % 120)] })
    };
    assert_recovers(&edited(&data), &edited(&low_rank));
    assert!(error(&decompose(edited(&data).as_ref(), &textbook()).unwrap(), &edited(&low_rank)) < 1e-4);
}

#[test]
fn zero_constant_and_one_line_matrices_are_split() {
    let row = gaussian::<f64>(1, 30, &mut seeded(5));
    for data in
        [Mat::zeros(6, 4), Mat::full(40, 30, -3.0), Mat::full(1, 1, 2.0), row.transpose().to_owned(), row]
    {
        for options in
            [Options::default(), Options { noise: Some(Noise::Sigma(0.0)), ..Options::default() }, textbook()]
        {
            let parts = decompose(data.as_ref(), &options).unwrap();
            assert!(options.method == Method::Alm || parts.report.status == Status::Solved);
            assert!(relative_error((parts.dense_low_rank() + &parts.sparse).as_ref(), data.as_ref()) < 1e-5);
        }
    }
    assert_recovers(&Mat::full(40, 30, -3.0), &Mat::full(40, 30, -3.0));
}

#[test]
fn the_reported_gap_is_never_below_the_true_one() {
    for (nonnegative, missing) in [(false, 0.0), (false, 0.2), (true, 0.2)] {
        let settings = Corrupted { noise: 0.3, missing, factors: Factors::Rectified, ..planted(40, 30, 2) };
        let (data, options) =
            (settings.generate(6).unwrap().data, Options { nonnegative, ..Options::default() });
        // The textbook method with a fixed penalty shares no code with the default, and converges.
        let slow = Options {
            mu: Some(1.0),
            growth: Some(1.0),
            tol: Some(1e-8),
            max_iter: Some(20_000),
            nonnegative,
            ..textbook()
        };
        let tight = solved(&data, &Options { tol: Some(1e-7), ..options.clone() });
        let reference = objective(&data, &decompose(data.as_ref(), &slow).unwrap());
        let best = objective(&data, &tight);
        assert!(best <= reference * (1.0 + 1e-7) && (nonnegative || reference < best * (1.0 + 1e-5)));
        assert!(!nonnegative || tight.dense_low_rank().min().unwrap() >= 0.0);
        for (method, max_iter) in [Method::Auto, Method::Alm]
            .into_iter()
            .flat_map(|method| [1, 3, 10, 30, 300].map(|n| (method, n)))
        {
            let parts =
                decompose(data.as_ref(), &Options { method, max_iter: Some(max_iter), ..options.clone() })
                    .unwrap();
            let value = objective(&data, &parts);
            assert!((parts.report.objective.unwrap() / value - 1.0).abs() < 2e-5);
            assert!(parts.report.gap.unwrap() >= 1.0 - best / value - 1e-12, "{method:?} after {max_iter}");
        }
    }
}

#[test]
fn the_noise_model_meets_its_optimality_conditions() {
    let data = Corrupted { noise: 0.1, ..planted(80, 60, 3) }.generate(7).unwrap().data;
    let parts =
        solved(&data, &Options { noise: Some(Noise::Sigma(0.1)), tol: Some(1e-10), ..Options::default() });
    let nu = 0.1 * (80f64.sqrt() + 60f64.sqrt());
    let y = map((&data - parts.dense_low_rank() - &parts.sparse).as_ref(), |noise| noise / nu);
    assert!(y.norm_max() <= parts.lambda * (1.0 + 1e-9) && spectral_norm(y.as_ref()).unwrap() < 1.0 + 1e-4);
    assert!(
        relative_error(product(y.as_ref(), parts.low_rank.v.as_ref()).as_ref(), parts.low_rank.u.as_ref())
            < 1e-4
    );
}

#[test]
fn noise_is_estimated_and_ignoring_it_gets_a_warning() {
    let estimating = Options { noise: Some(Noise::Auto), ..Options::default() };
    for (noise, missing, factors) in
        [(0.1, 0.0, Factors::Gaussian), (1e-4, 0.0, Factors::Gaussian), (0.1, 0.3, Factors::Rectified)]
    {
        let data = Corrupted { noise, missing, factors, ..planted(200, 200, 8) }.generate(8).unwrap().data;
        let parts = solved(&data, &estimating);
        assert!(
            (parts.noise / noise - 1.0).abs() < 0.05 && parts.low_rank.rank() < 14,
            "{} for {noise}",
            parts.noise
        );
    }
    assert_eq!(solved(&usual().data, &estimating).noise, 0.0);
    let noisy = Corrupted { noise: 0.1, ..planted(80, 80, 3) }.generate(9).unwrap().data;
    assert!(solved(&noisy, &Options::default()).report.warnings[0].contains("`noise`"));
}

#[test]
fn noise_whose_spectrum_reaches_the_threshold_is_proved_without_a_long_wait() {
    let data = Corrupted { noise: 0.05, outliers: 0.2, ..planted(400, 400, 12) }.generate(17).unwrap().data;
    assert!(
        solved(&data, &Options { noise: Some(Noise::Auto), ..Options::default() }).report.iterations < 100
    );
}

#[test]
fn the_textbook_method_follows_the_printed_iteration_with_every_exact_engine() {
    let data = planted(90, 70, 3).generate(10).unwrap().data;
    let (lambda, mut mu) = (90f64.sqrt().recip(), 1.2 / spectral_norm(data.as_ref()).unwrap());
    let [mut low_rank, mut sparse, mut y] = [(); 3].map(|()| Mat::<f64>::zeros(90, 70));
    for _ in 0..12 {
        let pull = map(y.as_ref(), |y| y / mu);
        let mut svd = thin_svd((&data - &sparse + &pull).as_ref()).unwrap();
        svd.s.iter_mut().for_each(|value| *value = (*value - 1.0 / mu).max(0.0));
        low_rank = svd.expand();
        sparse = map((&data - &low_rank + &pull).as_ref(), |x| x.signum() * (x.abs() - lambda / mu).max(0.0));
        y += map((&data - &low_rank - &sparse).as_ref(), |x| mu * x);
        mu *= 1.2;
    }
    for svd in [SvdMethod::Full, SvdMethod::Gram, SvdMethod::Partial] {
        let parts =
            decompose(data.as_ref(), &Options { svd: Some(svd), max_iter: Some(12), ..textbook() }).unwrap();
        assert_eq!(parts.report.status, Status::MaxIterations);
        assert!(
            error(&parts, &low_rank) < 1e-8 && relative_error(parts.sparse.as_ref(), sparse.as_ref()) < 1e-8,
            "{svd:?}"
        );
    }
}

#[test]
fn a_column_penalty_in_the_textbook_method_finds_corrupted_columns() {
    let mut data = planted(60, 80, 2).generate(11).unwrap().low_rank;
    data.subcols_mut(10, 3).copy_from(gaussian::<f64>(60, 3, &mut seeded(12)));
    let operators = Operators {
        sparse: Some(&mut Columnwise::new(Soft { lambda: 0.6 })),
        schedule: Some(&mut Fixed),
        low_rank: None,
    };
    let parts =
        alm(data.as_ref(), operators, &Options { mu: Some(0.2), ..Options::default() }, &mut Silent).unwrap();
    let flagged: Vec<usize> = (0..80).filter(|&j| parts.sparse.col(j).norm_l2() > 1e-3).collect();
    assert_eq!((flagged, parts.report.gap), (vec![10, 11, 12], None));
}

#[test]
fn new_columns_are_split_against_a_fitted_subspace() {
    let Parts { mut data, low_rank, .. } = usual();
    let basis = solved(&data.subcols(0, 100).to_owned(), &Options::default()).low_rank.u;
    (data[(5, 110)], data[(6, 111)]) = (f64::NAN, 1e12);
    let parts = project(basis.as_ref(), data.subcols(100, 20), &Options::default(), &mut Silent).unwrap();
    assert_eq!(parts.report.status, Status::Converged);
    assert!(relative_error(parts.low_rank.as_ref(), low_rank.subcols(100, 20)) < 1e-5);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let message =
        |data: Mat<f64>, options: Options| decompose(data.as_ref(), &options).unwrap_err().to_string();
    let with = |value: f64, place: fn(usize, usize) -> bool| {
        Mat::from_fn(4, 3, |i, j| if place(i, j) { value } else { 1.0 })
    };
    assert_eq!(message(Mat::zeros(0, 3), Options::default()), "the matrix is empty");
    assert_eq!(
        message(with(f64::INFINITY, |i, j| (i, j) == (2, 1)), Options::default()),
        "row 3, column 2 is infinite"
    );
    assert!(message(with(f64::NAN, |i, _| i == 1), Options::default()).starts_with("row 2 has only missing"));
    assert!(message(with(f64::NAN, |_, _| true), textbook()).starts_with("column 1 has only missing"));
    assert!(
        message(Mat::ones(2, 2), Options { lambda: Some(-1.0), ..Options::default() }).contains("`lambda`")
    );
    assert!(
        message(Mat::ones(2, 2), Options { growth: Some(1.5), ..Options::default() })
            .contains("`method` alm")
    );
}

#[test]
fn each_method_is_pinned_on_seeded_data() {
    let (exact, noisy) = (usual(), Corrupted { noise: 0.1, ..planted(150, 120, 4) }.generate(1).unwrap());
    let cases = [
        ("auto", &exact, Options::default(), 10),
        ("auto, noise", &noisy, Options { noise: Some(Noise::Sigma(0.1)), ..Options::default() }, 70),
        ("alm", &exact, textbook(), 45),
        ("alm, randomized", &exact, Options { svd: Some(SvdMethod::Randomized), ..textbook() }, 45),
        ("alm, rank cap", &noisy, Options { max_rank: Some(4), ..textbook() }, 80),
    ];
    let lines = cases.map(|(name, truth, options, most_iterations)| {
        let parts = decompose(truth.data.as_ref(), &options).unwrap();
        let (report, error) = (&parts.report, error(&parts, &truth.low_rank));
        assert!(report.iterations <= most_iterations, "{name} took {}", report.iterations);
        let error = if error < 1e-5 { "below 1e-5".to_owned() } else { format!("{error:.0e}") };
        format!(
            "{name}: {}, rank {}, objective {:.2e}, error {error}",
            report.status,
            parts.low_rank.rank(),
            report.objective.unwrap()
        )
    });
    insta::assert_snapshot!(lines.join("\n"));
}
