//! Seeded properties of money, names and the rules of a row.

use std::{collections::BTreeMap, time::Duration};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use remit_domain::*;

const MINUTE: Duration = Duration::from_secs(60);

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn currency() -> impl Strategy<Value = Currency> {
    prop::sample::select(&["USD", "VND", "KWD", "CLF"][..]).prop_map(|code| code.parse().unwrap())
}

#[derive(Debug, Clone)]
enum Happening {
    Decide(Action),
    Wait(u32),
    /// The step that the row calls for is done, and its slot holds this.
    Slot(Answer),
    /// News of the slot comes again, late.
    StaleNews,
    Refund,
}

fn happening() -> impl Strategy<Value = Happening> {
    let answer = || prop::sample::select(&[Answer::Applied, Answer::Rejected, Answer::Fenced][..]);
    let verdicts = [Verdict::Allow, Verdict::Allow, Verdict::Review, Verdict::Deny, Verdict::Unavailable];
    let plain = [
        Action::Cancel,
        Action::Capture,
        Action::Capture,
        Action::Approve,
        Action::Approve,
        Action::Retry,
        Action::Acknowledge,
        Action::Expire,
        Action::Stuck,
    ];
    prop_oneof![
        6 => prop::sample::select([plain.to_vec(), verdicts.map(Action::Fraud).to_vec()].concat()).prop_map(Happening::Decide),
        2 => "[ab]".prop_map(|token| Happening::Decide(Action::Send { token })),
        1 => answer().prop_map(|answer| Happening::Decide(Action::Payout { answer, reference: "r".into() })),
        1 => any::<bool>().prop_map(|paid| Happening::Decide(Action::Resolve { paid, reference: "r".into() })),
        2 => (0..12u32).prop_map(Happening::Wait),
        3 => answer().prop_map(Happening::Slot),
        1 => Just(Happening::StaleNews),
        2 => Just(Happening::Refund),
    ]
}

/// A debited transfer: held for 20 minutes, delayed for 10, flagged, checked, or a payout.
fn debited([hold, delay, review, fraud, rail]: [bool; 5]) -> Transfer {
    let (usd, now) = ("USD".parse().unwrap(), Time::UNIX_EPOCH);
    let target = if rail { "bank:1" } else { "beta:bob" }.parse().unwrap();
    let plain = Request::new(
        "t1".parse().unwrap(),
        "alpha:alice".parse().unwrap(),
        target,
        Money::new(30, usd).unwrap(),
    );
    let request =
        Request { hold_seconds: hold.then_some(1200), delay_seconds: delay.then_some(600), ..plain };
    let policy = Policy {
        ledgers: ["beta".parse().unwrap()].into(),
        rails: [(
            "bank".parse().unwrap(),
            RailPolicy {
                task_queue: Some("q".into()),
                timeout: Duration::from_secs(60),
                key_lifetime: 60 * MINUTE,
            },
        )]
        .into(),
        limits: [(usd, Limits { review_above_minor: review.then_some(1), ..Limits::default() })].into(),
        fraud: fraud.then(|| FraudPolicy {
            task_queue: Some("q".into()),
            timeout: MINUTE,
            above_minor: BTreeMap::new(),
        }),
        review: ReviewPolicy::default(),
    };
    let id = request.source_account_id.clone();
    let source = Account {
        id,
        currency: usd,
        status: AccountStatus::Open,
        balance_minor: 100,
        entries: 1,
        posted_at: now,
        sent_minor: 0,
        sent_on: now.date_naive(),
        overdraft_minor: 0,
    };
    Transfer::debit(request, &Origin::direct(Actor::claimed("app")), |_| Some(&source), &policy, now)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_amount_reads_back_as_it_was_written(minor in 1..=AMOUNT_MINOR_MAX, currency in currency()) {
        let money = Money::new(minor, currency).unwrap();
        prop_assert_eq!(Money::parse(&currency.format_minor(minor), currency), Ok(money));
        prop_assert_eq!(serde_json::from_str::<Money>(&serde_json::to_string(&money).unwrap()).unwrap(), money);
    }

    #[test]
    fn an_amount_is_exact_or_refused(whole in 0..10u128.pow(18), scale in 0..18u32, fraction in "[0-9]{0,2}0{0,2}[0-9]", currency in currency()) {
        let whole = whole / 10u128.pow(scale);
        let unit = 10u128.pow(fraction.len() as u32);
        let scaled = (whole * unit + fraction.parse::<u128>().unwrap()) * 10u128.pow(currency.decimals() as u32);
        match currency.parse_minor(&format!("{whole}.{fraction}")) {
            Ok(minor) => prop_assert_eq!(minor as u128 * unit, scaled),
            Err(_) => prop_assert!(!scaled.is_multiple_of(unit) || scaled / unit > AMOUNT_MINOR_MAX as u128 || fraction.len() == 3),
        }
    }

    #[test]
    fn any_text_is_refused_or_kept_printable(text in "(?s).{0,20}|[a-zA-Z]{1,3}:(?s).{0,8}|\\PC{100,400}") {
        let note = Note::from(text.as_str());
        let kept = [text.parse::<TransferId>().map(|id| id.to_string()), text.parse::<AccountId>().map(|id| id.to_string()), Ok(note.to_string())];
        for shown in kept.map(|kept| kept.unwrap_or_else(|invalid| invalid.0)) {
            prop_assert!(!shown.contains(char::is_control) && shown.len() < 1000, "{shown:?}");
        }
        prop_assert!(Request::from_json(text.as_bytes()).is_err());
    }

    /// An independent count of the money, kept beside the row through any order of events.
    #[test]
    fn no_order_of_events_skips_a_gate_or_makes_money(gates in any::<[bool; 5]>(), happenings in vec(happening(), 0..40)) {
        let [hold, delay, review, fraud, rail] = gates;
        let (mut row, mut now) = (debited(gates), Time::UNIX_EPOCH);
        let (mut source, mut target, mut first_slot) = (0, 0, None);
        for happening in happenings {
            let before = row.progress.clone();
            match (happening, before.step()) {
                (Happening::Decide(action), _) => drop(row.decide(&Decision::new(action, "test", ""), &ReviewPolicy::default(), now)),
                (Happening::Wait(minutes), _) => now += minutes * MINUTE,
                (Happening::Slot(answer), step @ (Step::Credit | Step::Fence)) if answer != Answer::Fenced || step == Step::Fence => {
                    // A fence can find a credit made only if the gates had let one start.
                    let answer = if before.controls.gates.is_empty() && before.failure_reason().is_none() { answer } else { Answer::Fenced };
                    target += i32::from(answer == Answer::Applied);
                    first_slot.get_or_insert(answer);
                    row.see_slot(answer, (answer == Answer::Rejected).then_some(Reason::AccountFrozen), now);
                }
                (Happening::StaleNews, _) => first_slot.into_iter().for_each(|answer| row.see_slot(answer, None, now)),
                (Happening::Refund, _) => {
                    row.refund(now);
                    source += i32::from(row.progress != before);
                }
                _ => {}
            }
            let after = &row.progress;
            if rail {
                target = i32::from(after.slot == Some(Answer::Applied));
                let claim = |row: &Progress| row.sending().map(|it| (it.token.clone(), it.since, it.until));
                prop_assert!(before.sending().is_none() || claim(after) == claim(&before));
                prop_assert!(before.slot.is_none_or(|slot| after.slot == Some(slot)));
            }
            let expected = match after.status() {
                Status::Completed => source == 0 && target == 1,
                Status::Compensated => source == 1 && target == 0,
                _ => source == 0 && (0..=1).contains(&target),
            };
            prop_assert!(expected, "{source} {target} {after:#?}");
            if matches!(after.step(), Step::Credit | Step::SendPayout) {
                let when = |action: Action| after.controls.decisions.iter().find(|d| d.decision.action == action).map(|d| d.at);
                let (allowed, approved) = (when(Action::Fraud(Verdict::Allow)).is_some(), when(Action::Approve).is_some());
                prop_assert!(!hold || when(Action::Capture).is_some_and(|at| at < Time::UNIX_EPOCH + 20 * MINUTE));
                prop_assert!(!delay || now >= Time::UNIX_EPOCH + 10 * MINUTE);
                prop_assert!((!review || approved) && (!fraud || allowed || approved));
                prop_assert!(before.stop.is_none() && when(Action::Fraud(Verdict::Deny)).is_none());
            }
            prop_assert_eq!(&serde_json::from_str::<Progress>(&serde_json::to_string(after).unwrap()).unwrap(), after);
        }
    }
}

#[test]
fn a_denial_that_comes_after_the_check_was_given_up_on_still_stops() {
    let mut row = debited([false, false, false, true, false]);
    let deny = Decision::new(Action::Fraud(Verdict::Deny), "test", "");
    row.decide(&deny, &ReviewPolicy::default(), Time::UNIX_EPOCH + 120 * MINUTE).unwrap();
    assert_eq!(row.progress.stop.map(|stop| stop.reason), Some(Reason::FraudDenied));
}

/// Ledgers hold this form, so it must open whole in every release.
#[test]
fn stored_controls_keep_their_form() {
    let stored: serde_json::Value = serde_json::from_str(include_str!("controls.json")).unwrap();
    assert_eq!(
        serde_json::to_value(serde_json::from_value::<Controls>(stored.clone()).unwrap()).unwrap(),
        stored
    );
}
