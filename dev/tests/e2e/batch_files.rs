//! `remit batch`

use std::fs;

use remit_dev::proxy::Fault;
use serde_json::json;

use crate::world::{World, ending, until};

pub const HEADER: &str = "from,to,amount,currency,memo\n";
pub const PAY: &str = "batch pay.csv --id b1 --yes";

pub fn read(world: &World, name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(world.folder.join(name)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(Into::into).collect()).collect()
}

/// `count` rows of one cent, with memos that repeat.
pub fn cents(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("alpha:alice,beta:bob,0.01,USD,wage {}\n", number % 1500)).collect()
}

pub async fn rows_stored(world: &World<'_>) -> i64 {
    world.number("alpha", "SELECT count(*) FROM remit.transfers").await
}

#[tokio::test]
async fn each_row_has_its_own_outcome_and_the_failed_go_to_a_retry_file() {
    let world = World::new().await;
    world.expect(0, "account open beta:gone --currency USD").await;
    world.expect(0, "account close beta:gone").await;
    let good = "alpha:alice,beta:bob,10,USD,\n".repeat(4);
    world
        .write(
            "pay.csv",
            format!(
                "{HEADER}{good}alpha:alice,beta:gone,5,USD,=cmd();=1\nalpha:alice,beta:bob,70,USD,\n{good}"
            ),
        )
        .unwrap();
    let summary = world.json(3, PAY).await;
    assert_eq!(summary["statuses"], json!({"COMPLETED": 8, "COMPENSATED": 1, "FAILED": 1}));
    assert_eq!(summary["paid_minor"], json!({"USD": 8000}));
    let report = read(&world, "b1.report.csv");
    assert_eq!(
        [&report[4][..1], &report[4][6..9]].concat(),
        ["6", "\"'=cmd();'=1\"", "COMPENSATED", "account_closed"]
    );
    assert_eq!(report[5][7..], ["FAILED", "insufficient_funds", "", "", ""]);
    // Stored for ever: the first occurrence of "alice pays bob 10.00" in b1.
    assert_eq!(report[0][1], "b1-0892461832353fe50c2543c6");
    world.ends_with(20, 80).await;

    let corrected = fs::read_to_string(world.folder.join("b1.retry.csv"))
        .unwrap()
        .replace("beta:gone", "beta:bob")
        .replace("70.00", "7.00");
    world.write("b1.retry.csv", &corrected).unwrap();
    assert_eq!(world.json(3, PAY).await["retry"], "b1.retry-2.csv");
    assert_eq!(fs::read_to_string(world.folder.join("b1.retry.csv")).unwrap(), corrected);
    world.expect(0, "batch b1.retry.csv --id b2 --yes").await;
    assert_eq!(
        world.json(0, &format!("status {}-retry", report[4][1])).await["request"]["memo"],
        "=cmd();=1"
    );
    world.complains(5, "batch b1.retry.csv --id b3 --yes --allow-repeat", "would not pay again").await;
    assert_eq!(ending(&world.json(0, &format!("reverse {}", report[0][1])).await), "COMPENSATED reversed");
    world.expect(3, PAY).await;
    assert_eq!(read(&world, "b1.retry-2.csv").len(), 2, "a reversed row is not offered again");
    assert!(!world.folder.join("b1.retry-3.csv").exists());
    world.ends_with(18, 82).await;
}

#[tokio::test]
async fn nothing_is_paid_until_the_whole_file_is_sound_and_confirmed() {
    let world = World::new().await;
    let rows = "alpha:alice,beta:bob,1,USD,\n\nalpha:alice,beta:bob,-1,USD,\nalpha:alice,gamma:bob,1,USD,\n";
    world.write("pay.csv", format!("{HEADER}{rows}")).unwrap();
    world.complains(2, PAY, "line 4: amount \"-1\" is negative").await;
    world.complains(2, PAY, "line 5: account \"gamma:bob\" is in no known ledger").await;
    world
        .write(
            "pay.csv",
            "id,from,to,amount,currency\nx,alpha:alice,beta:bob,1,USD\nx,alpha:alice,beta:bob,1,USD\n",
        )
        .unwrap();
    world.complains(2, PAY, "line 3: id \"x\" is on line 2 too").await;
    world.write("pay.csv", "bob;1,50\nbob;0\nbob;2\nGesamt;3,50\n").unwrap();
    let dry_run = "batch pay.csv --id b1 --dry-run --from alpha:alice --currency USD --ledger beta \
                   --column to=#1 --column amount=#2";
    world.complains(2, dry_run, "line 4: its amount is the sum of the rows above").await;
    assert_eq!(
        world.expect(0, &format!("{dry_run} --last-row total")).await.stdout,
        "Dry run: Batch b1 has 2 rows that pay 3.50 USD.\nSkipped for an amount of zero: line 2.\n\
         Checked as a control total: line 4.\n"
    );
    world.write("pay.csv", format!("{HEADER}alpha:alice,beta:bob,1,USD,\n")).unwrap();
    world.complains(2, "batch pay.csv --id b1", "--yes").await;
    world.complains(2, &format!("{PAY} --report pay.csv"), "the file being paid").await;
    assert_eq!(world.json(0, "batch pay.csv --id b1 --dry-run").await["totals_minor"], json!({"USD": 100}));
    assert_eq!(
        rows_stored(&world).await + world.number("alpha", "SELECT count(*) FROM remit.batches").await,
        0
    );
}

#[tokio::test]
async fn a_file_is_paid_once_after_a_crash_renamed_resorted_resaved_and_twice_at_once() {
    let world = World::new().await;
    let mut rows = cents(2000);
    world.write("pay.csv", format!("{HEADER}{}", rows.concat())).unwrap();
    let lock = world.lock_accounts("alpha").await;
    let paying = world.cli(PAY).spawn().unwrap();
    world.await_lock_wait("alpha").await;
    drop((paying, lock));
    rows.reverse();
    world
        .write(
            "renamed.txt",
            format!(
                "\u{feff}Payroll\r\n{}",
                format!("{HEADER}{}", rows.concat())
                    .replace(',', ";")
                    .replace("0.01", "0,01")
                    .replace('\n', "\r\n")
            ),
        )
        .unwrap();
    let (first, second) =
        tokio::join!(world.json(0, PAY), world.json(0, "batch renamed.txt --id b1 --yes --report other.csv"));
    assert_eq!(
        (&first["statuses"], &second["statuses"]),
        (&json!({"COMPLETED": 2000}), &json!({"COMPLETED": 2000}))
    );
    world.ends_with(80, 20).await;
}

#[tokio::test]
async fn a_resumed_batch_is_refused_if_a_later_one_has_paid_its_unsent_rows() {
    let mut world = World::idle().await;
    world.write("pay.csv", format!("{HEADER}{}", cents(100).concat())).unwrap();
    assert_eq!(world.json(4, &format!("{PAY} --no-wait")).await["status"], "queued");
    world.sql("alpha", "UPDATE remit.batch_lanes SET is_paused = true").await;
    world.start_worker("").await;
    world.complains(5, "batch pay.csv --id b2 --yes", "the batch b1").await;
    world.expect(0, "batch pay.csv --id b2 --yes --allow-repeat").await;
    world.complains(5, PAY, "100 of these 100 rows repeat payments of the batch b2").await;
    world.ends_with(99, 1).await;
    world.expect(0, &format!("{PAY} --allow-repeat")).await;
    world.expect(0, PAY).await;
    world.ends_with(98, 2).await;
}

#[tokio::test]
async fn any_overlap_is_named_and_within_a_week_a_tenth_is_refused() {
    let world = World::new().await;
    let write = |cents: Vec<u32>| {
        let rows: String = cents.iter().map(|it| format!("alpha:alice,beta:bob,0.{it:02},USD,\n")).collect();
        world.write("pay.csv", format!("{HEADER}{rows}")).unwrap();
    };
    let overlaps = async || world.json(0, "batch pay.csv --id b2 --dry-run").await["overlaps"].take();
    write((1..=20).collect());
    world.expect(0, PAY).await;
    write((20..40).collect());
    assert_eq!(overlaps().await[0]["rows"], 1);
    let preview = world.expect(0, "batch pay.csv --id b2 --dry-run").await.stdout;
    assert!(preview.contains("1 of them repeat payments of the batch b1"), "{preview}");
    write((19..39).collect());
    world.complains(5, "batch pay.csv --id b2 --yes", "2 of these 20 rows repeat").await;
    world.sql("alpha", "UPDATE remit.batch_lanes SET created_at = now() - interval '8 days'").await;
    assert_eq!(overlaps().await[0]["rows"], 2);

    // Names that look alike are one name.
    world.write("pay.csv", format!("{HEADER}alpha:alice,beta:b\u{200b}ob,0.07,USD,\n")).unwrap();
    world.complains(5, "batch pay.csv --id b2 --yes", "the batch b1").await;
    world.complains(5, "batch pay.csv --id b\u{200b}1 --yes", "sent before with different rows").await;
    let twins =
        "id,from,to,amount,currency\nx1,alpha:alice,beta:bob,1,USD\nx\u{200b}1,alpha:alice,beta:bob,1,USD\n";
    world.write("pay.csv", twins).unwrap();
    world.complains(2, "batch pay.csv --id b2 --yes", "is on line 2 too").await;

    // A row that failed is not paid, under however many batches it was sent.
    world.write("pay.csv", "id,from,to,amount,currency\nbig,alpha:alice,beta:bob,500,USD\n").unwrap();
    world.expect(3, "batch pay.csv --id b3 --yes").await;
    assert_eq!(world.json(3, "batch pay.csv --id b4 --yes").await["sent_elsewhere"], 1);
    world.expect(0, "account fund alpha:alice 500.00 --id more").await;
    world.expect(0, "batch b3.retry.csv --id b5 --yes").await;
}

#[tokio::test]
async fn other_rows_under_a_used_id_and_the_same_rows_under_a_new_one_are_refused() {
    let world = World::new().await;
    let payroll = |memo: &str, last: &str| {
        let rows = [1, 2, 3].map(|dollars| format!("alpha:alice,beta:bob,{dollars},USD,{memo}\n")).concat();
        world
            .write(
                "pay.csv",
                format!("{HEADER}{rows}{}", format!("alpha:alice,{last},4,USD,{memo}\n").repeat(5)),
            )
            .unwrap();
    };
    payroll("January", "beta:bbo");
    world.expect(3, PAY).await;
    // Corrected and sent whole: most of its rows are new, but all the paid ones are there again.
    payroll("January", "beta:bob");
    world.complains(5, PAY, "sent before with different rows").await;
    world
        .complains(5, "batch pay.csv --id b2 --yes", "3 of these 8 rows repeat payments of the batch b1")
        .await;
    world.ends_with(94, 6).await;
    payroll("February", "beta:bob");
    world.complains(5, "batch pay.csv --id b2 --dry-run", "--allow-repeat").await;
    world.expect(0, "batch pay.csv --id b2 --yes --allow-repeat").await;
    world.expect(0, "batch pay.csv --id b2 --yes").await;
    world.ends_with(68, 32).await;
}

#[tokio::test]
async fn of_one_file_under_two_ids_at_once_only_one_is_paid() {
    for (first, second) in [("b1", "b2"), ("b2", "b1")] {
        let mut world = World::idle().await;
        world.write("pay.csv", format!("{HEADER}{}", cents(100).concat())).unwrap();
        let send = async |id| world.remit(&format!("batch pay.csv --id {id} --yes --no-wait")).await;
        let (won, lost) = world.race("alpha", send(first), send(second)).await;
        assert_eq!((won.code, lost.code), (4, 5), "{won:#?} {lost:#?}");
        world.start_worker("").await;
        world.expect(0, &format!("batch pay.csv --id {first} --yes")).await;
        world.ends_with(99, 1).await;
    }
}

#[tokio::test]
async fn an_accounts_rows_are_decided_in_file_order_across_pages() {
    let world = World::new().await;
    world.write("pay.csv", format!("{HEADER}{}", "alpha:alice,beta:bob,0.04,USD,\n".repeat(3500))).unwrap();
    world.expect(3, PAY).await;
    let statuses: Vec<_> = read(&world, "b1.report.csv").into_iter().map(|mut row| row.remove(7)).collect();
    assert!(
        statuses[..2500].iter().all(|status| status == "COMPLETED")
            && statuses[2500..].iter().all(|status| status == "FAILED")
    );
    world.ends_with(0, 100).await;
}

#[tokio::test]
async fn an_id_sent_alone_and_in_a_file_moves_money_once() {
    let world = World::new().await;
    world.expect(0, crate::world::SEND).await;
    world.write("pay.csv", "id,from,to,amount,currency\nt1,alpha:alice,beta:bob,31,USD\n").unwrap();
    world.complains(5, PAY, "line 2: id t1 is already used with amount").await;
    world
        .write(
            "pay.csv",
            "id,from,to,amount,currency\nt1,alpha:alice,beta:bob,30,USD\nt2,alpha:alice,beta:bob,1,USD\n",
        )
        .unwrap();
    assert_eq!(world.json(0, PAY).await["sent_elsewhere"], 1);
    world.expect(0, "transfer alpha:alice beta:bob 1 USD --id t2").await;
    world.ends_with(69, 31).await;
}

#[tokio::test]
async fn a_target_that_is_down_holds_up_no_other_rows_and_a_source_refuses_the_file() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:ann".into(), 0), ("beta:ben".into(), 5)]).await.unwrap();
    let beta = world.proxy("beta").await;
    world.start_worker("").await;
    beta.set(Fault::Down);
    let rows = "alpha:alice,beta:bob,0.01,USD,\nalpha:alice,alpha:ann,0.01,USD,\n".repeat(600);
    world.write("pay.csv", format!("{HEADER}beta:ben,beta:bob,5,USD,\n{rows}")).unwrap();
    world.complains(1, PAY, "ledger beta").await;
    world.write("pay.csv", format!("{HEADER}{rows}")).unwrap();
    until("the other rows", async || {
        world.json(4, &format!("{PAY} --wait 1s")).await["statuses"]
            == json!({"COMPLETED": 600, "PENDING": 600})
    })
    .await;
    let pending = read(&world, "b1.report.csv").swap_remove(0).swap_remove(1);
    world.expect(4, &format!("cancel {pending} --wait 0s")).await;
    beta.set(Fault::None);
    world.make_overdue().await;
    // A credit that was under way may arrive before the cancel's fence.
    let ran = world.remit(&format!("{PAY} --wait 3m --json")).await;
    let statuses = &serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["statuses"];
    match world.json(0, &format!("status {pending}")).await["status"].as_str().unwrap() {
        "COMPLETED" => assert_eq!((ran.code, statuses), (0, &json!({"COMPLETED": 1200}))),
        _ => assert_eq!((ran.code, statuses), (3, &json!({"COMPLETED": 1199, "COMPENSATED": 1}))),
    }
    assert_eq!(world.json(0, "reconcile").await["in_flight_minor"], json!({}));
}

#[tokio::test]
async fn a_bank_export_and_its_rows_in_review() {
    let world = World::with("[limits.USD]\nreview_above = \"20.00\"").await;
    world.open_accounts([("beta:0012".into(), 0)]).await.unwrap();
    world
        .write("pay.csv", "\u{feff}Bảng lương tháng 1\n\nSTT;Tài khoản;Số tiền\n1;0012;12,50\n2;bob;30,00\n")
        .unwrap();
    let pay = format!(
        "{PAY} --from alpha:alice --currency USD --ledger beta --column to='Tài khoản' --column amount='số tiền'"
    );
    assert_eq!(world.json(4, &pay).await["statuses"], json!({"COMPLETED": 1, "MANUAL_REVIEW": 1}));
    assert_eq!(world.json(0, "account show beta:0012").await["balance_minor"], 1250);
    world.expect(0, &format!("approve {}", read(&world, "b1.report.csv")[1][1])).await;
    world.expect(0, &pay).await;
}
