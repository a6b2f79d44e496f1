//! Models against held-back ratings, and the small cases that other tools got wrong.

use rankfold_eval::completion::Errors;
use rankfold_eval::ranking::{Ranking, top_k};
use rankfold_linalg::Observed;
use rankfold_linalg::random::seeded;
use rankfold_recommend::{Model, Options, Ratings, Repeats, fit};

fn ratings(rows: &[(&str, &str, f64)]) -> Ratings {
    let mut ratings = Ratings::default();
    rows.iter().for_each(|&(user, item, rating)| ratings.push(user, item, rating).unwrap());
    ratings
}

fn split() -> (Observed<f64>, Observed<f64>) {
    let all = rankfold_synth::completion::Ratings::default().generate(1).unwrap().observed;
    all.hold_out(all.count() / 10, &mut seeded(9))
}

fn model_of(ratings: &Ratings) -> Model {
    fit(ratings, &Options::default()).unwrap().model
}

#[test]
fn predictions_near_the_noise_and_lists_that_match_popularity() {
    let (train, test) = split();
    let model = model_of(&Ratings::from_matrix(&train));
    let predict = |user: usize, item: usize| model.predict(&user.to_string(), &item.to_string());
    assert!(Errors::on(&test, predict).rmse < 0.66);
    assert!(test.iter().all(|(user, item, _)| (1.0..=5.0).contains(&predict(user, item))));

    let (lists, counts) = (model.top(&(0..600).collect::<Vec<_>>(), 10), train.pattern().col_counts());
    assert!(lists.iter().all(|list| list.is_sorted_by(|a, b| a.score >= b.score)));
    let ours = Ranking::of(&test, 4.0, 10, |user| lists[user].iter().map(|place| place.item).collect());
    let popular = Ranking::of(&test, 4.0, 10, |user| {
        let unrated = (0..900).filter(|&item| !train.pattern().columns(user).contains(&(item as u32)));
        top_k(unrated.map(|item| (item, counts[item] as f64)), 10).iter().map(|best| best.0).collect()
    });
    assert!(ours.precision >= popular.precision, "{ours:?} {popular:?}");
}

#[test]
fn a_list_is_the_head_of_all_the_unrated_items_in_order() {
    let train = split().0;
    let options = Options { popularity: Some(0.3), ..Options::default() };
    let (model, counts) =
        (fit(&Ratings::from_matrix(&train), &options).unwrap().model, train.pattern().col_counts());
    for user in (0..600).step_by(37) {
        let score = |item: usize| {
            let taste = model.users().factors().row(user) * model.items().factors().row(item).transpose();
            let bonus = if counts[item] < 5 { -1e3 } else { 0.3 * (counts[item] as f64).ln_1p() };
            model.items().offsets()[item] + taste + bonus
        };
        let mut all: Vec<usize> =
            (0..900).filter(|&item| !train.pattern().columns(user).contains(&(item as u32))).collect();
        all.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
        for k in [0, 1, 10, 500, usize::MAX] {
            let listed: Vec<usize> = model.top(&[user], k)[0].iter().map(|place| place.item).collect();
            assert_eq!(listed.len(), k.min(all.len()));
            assert!(listed.iter().zip(&all).all(|(&found, &item)| (score(found) - score(item)).abs() < 1e-9));
        }
    }
}

#[test]
fn new_users_are_folded_in_about_as_well_as_if_they_had_been_fitted() {
    let (train, test) = split();
    let (mut old, mut new) = (Ratings::default(), Ratings::default());
    for (user, item, rating) in train.iter() {
        if user % 10 == 0 { &mut new } else { &mut old }
            .push(&format!("u{user}"), &item.to_string(), rating)
            .unwrap();
    }
    let mut model: Model = serde_json::from_str(&serde_json::to_string(&model_of(&old)).unwrap()).unwrap();
    let before = model.clone();
    assert_eq!(model.fold_in(&old, Repeats::Last, false).unwrap().updated_users, 0);
    assert_eq!(model, before);
    assert_eq!(model.fold_in(&new, Repeats::Last, false).unwrap().new_users, 60);
    assert_eq!(model.items(), before.items());

    let whole = model_of(&Ratings::from_matrix(&train));
    let rmse = |model: &Model, prefix: &str| {
        let newcomers = test.iter().filter(|entry| entry.0 % 10 == 0);
        Errors::of(newcomers.map(|(user, item, rating)| {
            model.predict(&format!("{prefix}{user}"), &item.to_string()) - rating
        }))
        .rmse
    };
    assert!(rmse(&model, "u") < 1.03 * rmse(&whole, "") && rmse(&model, "u") < 0.85 * rmse(&before, "u"));
}

#[test]
fn the_unseen_get_the_mean_and_whichever_offset_is_known() {
    let model = model_of(&Ratings::from_matrix(&split().0));
    let found = model.predict_all([("3", "new"), ("new", "5"), ("new", "new")], false).unwrap();
    assert_eq!(
        found.values,
        [model.users().offsets()[3], model.items().offsets()[5], 0.0].map(|offset| model.mean() + offset)
    );
    assert_eq!((found.unseen_users, found.unseen_items), (1, 1));
    for lookalike in [("007", "5"), ("7", "5.0")] {
        assert!(model.predict_all([lookalike], false).unwrap_err().to_string().contains("same number"));
        assert!(model.predict_all([lookalike], true).is_ok());
    }
}

#[test]
fn a_user_who_rated_four_of_six_items_is_offered_the_other_two() {
    let rows: Vec<_> = ["a", "b", "c", "d", "e", "f"]
        .iter()
        .zip(["x", "x", "y", "x", "y", "x"])
        .map(|(&item, user)| (user, item, 3.0))
        .collect();
    let model = model_of(&ratings(&rows));
    let mut offered: Vec<_> =
        model.top(&[0], 5)[0].iter().map(|place| model.items().id(place.item)).collect();
    offered.sort_unstable();
    assert_eq!(offered, ["c", "e"]);
}

#[test]
fn of_repeated_ratings_the_last_counts_or_the_mean() {
    let twice = ratings(&[("x", "a", 1.0), ("x", "a", 2.0), ("x", "a", 6.0)]);
    for (repeats, expected) in [(Repeats::Last, 6.0), (Repeats::Mean, 3.0)] {
        let fitted = fit(&twice, &Options { repeats, ..Options::default() }).unwrap();
        assert_eq!((fitted.model.predict("x", "a"), fitted.repeats), (expected, 2));
    }
}

#[test]
fn bad_ratings_and_a_damaged_model_are_refused() {
    assert!(Ratings::default().push("x", "a", f64::NAN).is_err());
    assert!(fit(&Ratings::default(), &Options::default()).is_err());
    let mut stored = serde_json::to_value(model_of(&ratings(&[("x", "a", 1.0)]))).unwrap();
    stored["rated"][0][0][0] = 9.into();
    assert!(serde_json::from_value::<Model>(stored).unwrap().check().is_err());
}

mod properties {
    use super::*;

    fn stars() -> Observed<f64> {
        let settings = rankfold_synth::completion::Ratings {
            users: 150,
            items: 200,
            ratings: 12_000,
            rank: 2,
            noise: 0.3,
        };
        settings.generate(2).unwrap().observed
    }

    /// The predictions for a grid of pairs, with no second fit.
    fn predictions(entries: impl Iterator<Item = (usize, usize, f64)>) -> Vec<f64> {
        let mut ratings = Ratings::default();
        entries.for_each(|(user, item, rating)| {
            ratings.push(&format!("u{user}"), &item.to_string(), rating).unwrap()
        });
        let model = fit(&ratings, &Options { popularity: Some(0.0), ..Options::default() }).unwrap().model;
        (0..1000).map(|at| model.predict(&format!("u{}", at % 150), &(at % 199).to_string())).collect()
    }

    fn distance(found: impl IntoIterator<Item = f64>, expected: &[f64]) -> f64 {
        Errors::of(found.into_iter().zip(expected).map(|(found, expected)| found - expected)).rmse
    }

    #[test]
    fn scaling_and_shifting_the_ratings_does_the_same_to_the_predictions() {
        let (stars, plain) = (stars(), predictions(stars().iter()));
        for (unit, zero) in [(1e-100, 0.0), (20.0, -60.0), (1e100, 0.0)] {
            let found =
                predictions(stars.iter().map(|(user, item, rating)| (user, item, zero + unit * rating)));
            assert!(distance(found.iter().map(|found| (found - zero) / unit), &plain) < 1e-3, "{unit}");
        }
    }

    #[test]
    fn the_order_of_the_rows_and_one_wild_rating_hardly_matter() {
        let (mut entries, plain) = (stars().iter().collect::<Vec<_>>(), predictions(stars().iter()));
        entries.reverse();
        assert!(distance(predictions(entries.iter().copied()), &plain) < 0.02);
        entries[5000].2 = 1e12;
        let moved =
            distance(predictions(entries.into_iter()).iter().map(|found| found.clamp(1.0, 5.0)), &plain);
        assert!(moved < 0.05, "{moved}");
    }

    #[test]
    fn ids_that_are_one_number_written_differently_stay_apart() {
        let ids = ["7", "07", "+7", "7.0", "0", "00", "70000000", "7"];
        let all = ratings(&ids.map(|id| (id, id, 1.0)));
        let fitted = fit(&all, &Options::default()).unwrap();
        assert!(fitted.model.users().ids().eq(ids[..7].iter().copied()) && fitted.repeats == 1);
    }
}
