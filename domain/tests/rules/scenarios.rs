//! Stories, a line at a time. After `=>` stands what the line must answer, or a part of it.
//!
//! Amounts are minor units, and alice pays. `send`, `reverse` and the decisions take every step that
//! follows, unless they end in `!`. `journal` gives the entries since it was last asked.

use std::time::Duration;

use remit_domain::*;

use crate::memory::{Memory, account, request, split, usd};

macro_rules! scenarios {
    ($($name:ident: $script:literal)*) => { $(#[test] fn $name() { play($script) })* };
}

scenarios! {
    a_checkout_is_captured_for_less_and_reversed_twice: "
        send t1 shop 100 hold fees=10   => PENDING hold
        journal                         => [debit alice -100]
        capture t1 80 fees=8            => COMPLETED
        journal                         => [release alice 20, credit shop 72, split fees 8]
        reverse t1 r1 20 fees=2         => COMPLETED
        journal                         => [split_take_back fees -2, take_back shop -18, refund alice 20]
        reverse t1 r1 20 fees=2         => COMPLETED
        reverse t1 r1 21 fees=2         => already used with amount
        reverse t1 r1                   => already used with amount
        reverse t1 r2 10                => COMPLETED
        journal                         => [take_back shop -10, refund alice 10]
        reverse t1 r3 45                => more than the 0.44 USD that beta:shop has
        story t1                        => beta:shop was paid 0.72 USD, and alpha:fees 0.08 USD. The other 0.20 USD
        story t1                        => alpha:alice has had 0.30 USD of it back
        reverse t1 r3                   => COMPLETED
        journal                         => [split_take_back fees -6, take_back shop -44, refund alice 50]
        status t1                       => COMPENSATED reversed
        reverse t1 r4                   => all of it has been reversed
        events                          => [completed, partly_reversed, partly_reversed, compensated]"
    a_credit_refused_after_a_smaller_capture_gives_all_back: "
        send t1 shop 100 hold fees=10   => hold
        freeze shop
        capture t1 80 fees=8            => COMPENSATED account_frozen
        journal                         => [debit alice -100, release alice 20, refund alice 80]"
    a_capture_never_raises_a_payee_and_happens_once: "
        send t1 shop 100 hold fees=10   => hold
        capture t1 80                   => must say what each of them gets
        capture t1 101                  => more than the 0.90 USD that beta:shop has
        capture t1 80 fees=11           => more than the 0.10 USD that alpha:fees has
        capture t1 100 fees=5           => more than the 0.90 USD that beta:shop has
        capture t1 80 tax=1             => is not one of its splits
        capture t1 8 fees=8             => its target would get nothing
        capture t1 0 fees=0             => not above zero
        capture t1 80 fees=0            => COMPLETED
        capture t1 80 fees=0            => COMPLETED
        capture t1                      => already used with capture
        journal                         => [debit alice -100, release alice 20, credit shop 80]"
    splits_that_make_no_sense_move_nothing: "
        send t1 shop 100 gamma:x=1      => third ledger
        send t1 shop 100 fees=1 fees=2  => given twice
        send t1 shop 100 alice=1        => the account that pays
        send t1 shop 100 shop=1         => is the target
        send t1 shop 100 fees=100       => would get nothing
        send t1 shop 100 fees=60 tax=60 => above the amount
        send t1 shop 100 fees=0         => positive
        send t1 shop 100 euros=1        => FAILED currency_mismatch
        story t1                        => beta:euros holds another currency
        send t2 shop 100 alpha:nobody=1 => FAILED unknown_account
        send t3 bank:1 100 bank:2=1     => FAILED unknown_account
        journal                         => []"
    all_payees_are_paid_or_none: "
        freeze tips
        send t1 shop 100 fees=5 tips=5  => COMPENSATED account_frozen
        story t1                        => beta:tips is frozen
        journal                         => [debit alice -100, refund alice 100]
        send t2 shop 100 fees=5 !       => PENDING credit
        freeze fees
        finish t2                       => COMPLETED
        journal                         => [debit alice -100, credit shop 95, split fees 5]
        send t2 shop 100 fees=6         => already used with splits"
    a_reversal_is_all_or_nothing_and_its_answer_stands: "
        send t1 shop 100 fees=10        => COMPLETED
        withdraw shop 90                => ok
        overdraft shop 500
        journal
        reverse t1 r1 50 fees=5         => COMPENSATED insufficient_funds
        journal                         => [split_take_back fees -5, split fees 5]
        story t1                        => The last reversal moved nothing: beta:shop does not have enough
        fund shop 90                    => ok
        reverse t1 r1 50 fees=5         => COMPENSATED insufficient_funds
        withdraw fees 10                => ok
        reverse t1 r2 50 fees=5         => FAILED insufficient_funds
        story t1                        => alpha:fees does not have enough
        reverse t1 r3 90                => COMPLETED
        reverse t1 t1 1                 => already used with kind
        send r3 shop 90                 => already used with kind
        reverse r3 r4                   => it is a reversal itself
        events                          => [completed, reversal_failed, reversal_failed, partly_reversed]"
    reversals_under_way_count_against_what_is_left: "
        send t1 shop 100                => COMPLETED
        reverse t1 r1 60 !              => PENDING take_back
        reverse t1 r2 60                => more than the 0.40 USD
        cancel r1                       => it is a reversal itself
        wait 1000
        expire r1                       => COMPENSATED deadline_exceeded
        reverse t1 r2 60                => COMPLETED
        status t1                       => COMPLETED"
    a_payout_is_returned_once_and_its_splits_stay_paid: "
        send p1 bank:1 100 fees=3       => PENDING send_payout
        return p1                       => only a completed payout
        claim p1                        => fence_payout
        paid p1                         => COMPLETED
        reverse p1 r1                   => ask the bank to return it
        reverse p1 r1 1 fees=1          => COMPLETED
        journal                         => [debit alice -100, split fees 3, split_take_back fees -1, refund alice 1]
        return p1                       => COMPENSATED payout_returned
        return p1                       => COMPENSATED payout_returned
        cancel p1                       => too late
        journal                         => [return alice 97]
        events                          => [completed, partly_reversed, compensated]"
    nothing_returns_to_a_closed_payer: "
        send p1 bank:1 100              => send_payout
        claim p1
        paid p1                         => COMPLETED
        send t1 shop 900                => COMPLETED
        close alice
        return p1                       => source account is closed
        reverse t1 r1                   => source account is closed"
    an_overdraft_can_be_spent_to_its_limit: "
        overdraft alice 50
        send t1 shop 1051               => FAILED insufficient_funds
        send t2 shop 1040               => COMPLETED
        withdraw alice 11               => insufficient_funds
        withdraw alice 10               => ok"
    the_daily_total_gets_back_what_a_capture_leaves: "
        daily_total 100
        send t1 shop 100 hold           => hold
        send t2 shop 1                  => FAILED daily_limit
        capture t1 70                   => COMPLETED
        send t3 shop 31                 => FAILED daily_limit
        send t4 shop 30                 => COMPLETED
        reverse t4 r1                   => COMPLETED
        send t5 shop 1                  => FAILED daily_limit
        wait 86400
        send t6 shop 100                => COMPLETED"
    a_clock_that_was_once_ahead_changes_no_gate_and_no_limit: "
        daily_total 100
        wait 31536000
        send t1 shop 90                 => COMPLETED
        wait -31536000
        send t2 shop 100                => FAILED daily_limit
        send t3 tips 10 delay           => PENDING delay
        wait 5
        expire t3                       => COMPLETED
        wait 86400
        send t4 shop 100                => COMPLETED
        send t5 shop 1                  => FAILED daily_limit"
    nobody_approves_what_their_key_sent: "
        review_above 10
        send t1 shop 100                => MANUAL_REVIEW
        approve t1 app                  => other than its sender
        approve t1 dana                 => COMPLETED"
    a_signal_approves_only_the_review_that_its_run_had_seen: "
        check_fraud
        send t1 shop 100                => check_fraud
        signal_approve t1 unseen        => check_fraud
        verdict t1 review               => MANUAL_REVIEW
        signal_approve t1 unseen        => MANUAL_REVIEW
        decisions t1                    => ignore the approve signal
        signal_approve t1 seen          => COMPLETED"
    a_cancel_of_a_review_stops_nothing_once_that_review_is_over: "
        check_fraud
        send t1 shop 10
        verdict t1 unavailable          => MANUAL_REVIEW
        retry t1                        => PENDING check_fraud
        cancel_review t1                => not waiting for an approval
        wait 1
        verdict t1 review               => MANUAL_REVIEW
        cancel_review t1                => not waiting for an approval
        cancel t1                       => COMPENSATED cancelled"
    a_cancel_of_the_open_review_can_be_repeated: "
        review_above 10
        send t1 shop 100                => MANUAL_REVIEW
        cancel_review t1                => COMPENSATED cancelled
        cancel_review t1                => COMPENSATED cancelled"
    asking_again_clears_only_the_unanswered_check: "
        check_fraud
        review_above 50
        send t1 shop 10                 => check_fraud
        verdict t1 unavailable          => MANUAL_REVIEW fraud_unavailable
        retry t1                        => PENDING check_fraud
        verdict t1 allow                => COMPLETED
        send t2 shop 100                => check_fraud
        verdict t2 unavailable          => MANUAL_REVIEW fraud_unavailable
        retry t2                        => PENDING check_fraud
        verdict t2 allow                => MANUAL_REVIEW large_amount"
    a_late_denial_stops_what_it_can_and_is_kept: "
        check_fraud
        send t1 shop 10
        verdict t1 unavailable
        approve t1 dana !               => PENDING credit
        verdict t1 deny                 => COMPENSATED fraud_denied
        send t2 shop 10
        verdict t2 unavailable
        approve t2 dana                 => COMPLETED
        verdict t2 deny                 => COMPLETED
        decisions t2                    => fraud check: deny"
    the_clock_acts_before_a_decision: "
        send t1 shop 100 hold           => hold
        wait 900
        capture t1                      => too late
        finish t1                       => COMPENSATED hold_expired"
}

fn play(script: &str) {
    let mut memory = Memory::new();
    for line in script.lines().filter(|line| !line.trim().is_empty()) {
        let (command, expected) = line.split_once("=>").unwrap_or((line, ""));
        let answer =
            run(&mut memory, &Vec::from_iter(command.split_whitespace())).unwrap_or_else(|refusal| refusal);
        assert!(answer.contains(expected.trim()), "{}\nanswered: {answer}", line.trim());
    }
}

fn run(memory: &mut Memory, words: &[&str]) -> Result<String, String> {
    let number = |place: usize| words.get(place).and_then(|word| word.parse::<i64>().ok());
    let splits = words.iter().filter_map(|word| word.split_once('='));
    let splits = Vec::from_iter(splits.map(|(name, minor)| split(name, minor.parse().unwrap())));
    let part = |place| {
        let splits = Some(splits.clone()).filter(|splits| !splits.is_empty());
        number(place).map(|minor| Part { amount_minor: Some(minor), splits })
    };
    let by_operator = |action| Decision::new(action, "operator", "");
    let (id, decision) = match *words {
        ["send", id, target, ..] => {
            let (hold_seconds, delay_seconds) =
                (words.contains(&"hold").then_some(900), words.contains(&"delay").then_some(5));
            let request =
                Request { hold_seconds, delay_seconds, splits, ..request(id, target, number(3).unwrap()) };
            request.check().map_err(|invalid| invalid.0)?;
            memory.debit(&request).map_err(|conflict| conflict.to_string())?;
            (id, None)
        }
        ["reverse", of, id, ..] => {
            memory.reverse(of, id, part(3)).map_err(|refusal| refusal.to_string())?;
            (id, None)
        }
        ["finish" | "status", id] => (id, None),
        ["capture", id, ..] => (id, Some(Decision { part: part(2), ..by_operator(Action::Capture) })),
        ["approve", id, name, ..] => (id, Some(Decision::by(&Actor::verified(name), Action::Approve, ""))),
        ["signal_approve", id, seen] => {
            let review = memory.row(id).progress.controls.review.filter(|_| seen == "seen");
            let seen = Some(review.map_or(Seen::Nothing, |review| Seen::Review(review.since)));
            (id, Some(Decision { seen, ..by_operator(Action::Approve) }))
        }
        // Of the review that opened as it was sent.
        ["cancel_review", id] => {
            let seen = Some(Seen::Review(memory.row(id).progress.created_at));
            (id, Some(Decision { seen, ..by_operator(Action::Cancel) }))
        }
        ["verdict", id, verdict] => {
            (id, Some(by_operator(Action::Fraud(serde_json::from_value(verdict.into()).unwrap()))))
        }
        ["claim", id] => (id, Some(by_operator(Action::Send { token: "a".into() }))),
        ["paid", id] => {
            (id, Some(by_operator(Action::Payout { answer: Answer::Applied, reference: "b".into() })))
        }
        ["return", id] => (id, Some(by_operator(Action::Return { reference: "R03".into() }))),
        [action @ ("cancel" | "retry" | "expire"), id] => {
            (id, Some(by_operator(serde_json::from_value(action.into()).unwrap())))
        }
        _ => return Ok(look_or_arrange(memory, words, number(words.len() - 1).unwrap_or_default())),
    };
    decision
        .iter()
        .try_for_each(|decision| memory.decide(id, decision))
        .map_err(|refusal| refusal.to_string())?;
    let state = State::from(if words.contains(&"!") { memory.row(id) } else { memory.finish(id) });
    let detail = state.review.map(|review| review.reason.into()).or(state.failure_reason.map(Into::into));
    Ok(format!("{} {}", state.status, detail.unwrap_or(<&str>::from(state.current_step))))
}

fn look_or_arrange(memory: &mut Memory, words: &[&str], number: i64) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    let funded =
        |answer: Result<(), Reason>| answer.map_or_else(|reason| reason.to_string(), |()| "ok".into());
    match *words {
        ["journal"] => {
            let entries = memory.journal.drain(..);
            return list(
                entries.map(|it| format!("{} {} {}", it.kind, it.account.name(), it.amount_minor)).collect(),
            );
        }
        ["events"] => {
            return list(
                memory.events.iter().map(|(_, kind)| kind.to_string().replace("transfer.", "")).collect(),
            );
        }
        ["story", id] => return State::from(memory.row(id)).explain(),
        ["decisions", id] => {
            return list(
                memory
                    .row(id)
                    .progress
                    .controls
                    .decisions
                    .iter()
                    .map(|it| it.decision.action.to_string())
                    .collect(),
            );
        }
        ["fund", name, _] => return funded(memory.fund(FundingKind::Funding, name, number)),
        ["withdraw", name, _] => return funded(memory.fund(FundingKind::Withdrawal, name, number)),
        ["freeze", name] => memory.account(name).status = AccountStatus::Frozen,
        ["close", name] => memory.account(name).status = AccountStatus::Closed,
        ["overdraft", name, _] => memory.account(name).overdraft_minor = number,
        ["daily_total", _] => memory.policy.limits.entry(usd()).or_default().daily_total_minor = Some(number),
        ["review_above", _] => {
            memory.policy.limits.entry(usd()).or_default().review_above_minor = Some(number)
        }
        ["check_fraud"] => memory.check_fraud(),
        ["wait", _] if number < 0 => memory.now -= Duration::from_secs(number.unsigned_abs()),
        ["wait", _] => memory.now += Duration::from_secs(number.unsigned_abs()),
        _ => panic!("{words:?} is no command"),
    }
    String::new()
}

#[test]
fn names_that_look_alike_have_one_plain_spelling() {
    for odd in [
        "lu\u{31b}o\u{31b}ng-1",
        "l\u{1b0}\u{1a1}ng\u{200b}-1",
        "\u{200f}lương-1",
        "lu\u{200d}\u{31b}ơng-1\u{fe0f}",
    ] {
        assert_eq!(plain(odd), "lương-1");
        assert!(!is_plain(odd));
    }
    let first = request("t1", "beta:lương", 1);
    assert_eq!(request("t1", "beta:lu\u{31b}o\u{31b}ng", 1).same_as(&first), Ok(()));
    assert_eq!(account("beta:\u{200b}").plain(), account("beta:\u{200b}"));
}

#[test]
fn currencies_that_iso_has_withdrawn_still_open_with_their_decimals() {
    for (code, decimals) in
        [("HRK", 2), ("SLL", 2), ("ZWL", 2), ("BGN", 2), ("vnd", 0), ("KWD", 3), ("UYW", 4)]
    {
        let currency: Currency = code.parse().unwrap();
        assert_eq!((currency.code(), currency.decimals()), (&*code.to_uppercase(), decimals));
    }
    assert!(["XAU", "US", "USDT", "đ"].iter().all(|code| code.parse::<Currency>().is_err()));
}

#[test]
fn metadata_is_bounded_and_compared_like_any_field() {
    let with = |pairs: &[&str]| {
        Metadata::parse(pairs).map(|metadata| Request { metadata, ..request("t1", "shop", 1) })
    };
    assert_eq!(with(&["b=2", "a=1"]).unwrap().same_as(&with(&["a=1", "b=2"]).unwrap()), Ok(()));
    for other in [&["a=2", "b=2"][..], &["a=1"], &["a=1, b=2"]] {
        assert_eq!(
            with(other).unwrap().same_as(&with(&["a=1", "b=2"]).unwrap()).unwrap_err().field,
            "metadata"
        );
    }
    let many = Vec::from_iter((0..21).map(|number| format!("k{number}=v")));
    assert!(Metadata::parse(&many[..20]).is_ok() && Metadata::parse(&many).is_err());
    assert!([&["a"][..], &["=1"], &["a=1", "a=2"], &["a=\n"]].iter().all(|pairs| with(pairs).is_err()));
}
