//! Whole commands, timed from their start to their exit.

use std::{
    fmt::Write,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use tokio_util::sync::CancellationToken;

use super::{ACCOUNTS_EACH, Bench, Figures, median_ms, megabytes};
use crate::{eventually, process::memory};

const FILL_ROWS: u32 = 1_000_000;

impl Bench<'_> {
    /// Pays a file of this kind. Returns how many of its rows complete.
    pub(super) async fn file(&self, kind: &str, rows: u32) -> Result<(i64, Figures)> {
        let is_refunded = |row: u32| kind == "refunded" && row % 2 == 1;
        let payments = (0..rows).map(|row| {
            let source =
                if matches!(kind, "payroll" | "contended") { 0 } else { fastrand::u32(..ACCOUNTS_EACH) };
            let target = fastrand::u32(..ACCOUNTS_EACH) + if is_refunded(row) { ACCOUNTS_EACH } else { 0 };
            let payee = if kind.ends_with("payouts") { "bank" } else { "beta" };
            (format!("alpha:{source}"), format!("{payee}:{target}"), fastrand::u32(1..5000))
        });
        if kind == "xlsx" {
            let mut workbook = rust_xlsxwriter::Workbook::new();
            let sheet = workbook.add_worksheet().write_row(0, 0, ["from", "to", "amount"])?;
            for (row, (source, target, amount)) in (1..).zip(payments) {
                sheet.write_row(row, 0, [source, target])?.write(row, 2, amount)?;
            }
            workbook.save(self.site.folder.join("payments"))?;
        } else {
            let mut text = String::from("from,to,amount\n");
            payments
                .into_iter()
                .try_for_each(|(source, target, amount)| writeln!(text, "{source},{target},{amount}.25"))?;
            self.site.write("payments", text)?;
        }
        self.receiver.inbox().deliveries.clear();
        let began = Instant::now();
        let pay =
            format!("batch payments --id {:x} --currency USD --yes --report report.csv", fastrand::u64(..));
        let paid = CancellationToken::new();
        let paying = async {
            let _paid = paid.drop_guard_ref();
            self.time(&pay, if kind == "refunded" { 3 } else { 0 }).await
        };
        // Single transfers from the payroll's own account, one after another.
        let contending = async {
            let mut times = Vec::new();
            while kind == "contended" && !paid.is_cancelled() {
                times.push(self.time("transfer alpha:0 beta:0 1 USD", 0).await?.0);
            }
            Ok(times)
        };
        let ((took, peak_mb), singles) = tokio::try_join!(paying, contending)?;
        let mut figures =
            vec![("per_second".into(), f64::from(rows) / took.as_secs_f64()), ("cli_mb".into(), peak_mb)];
        figures.extend(
            singles.iter().max().map(|slowest| ("slowest_single_ms".into(), slowest.as_secs_f64() * 1e3)),
        );
        if kind == "notified" {
            let is_delivered =
                async || (self.receiver.inbox().deliveries.len() >= rows as usize).then_some(());
            eventually("every event", Duration::from_secs(600), is_delivered).await?;
            figures.push(("delivered_per_second".into(), f64::from(rows) / began.elapsed().as_secs_f64()));
            self.site.succeed("events --stop").await?;
        }
        Ok((((0..rows).filter(|row| !is_refunded(*row)).count() + singles.len()) as i64, figures))
    }

    /// Pays files until `stored` transfers are stored. Returns the figures of the last file.
    pub(super) async fn fill(&mut self, stored: u32) -> Result<Figures> {
        let mut figures = Figures::new();
        while let missing @ 1.. = stored.saturating_sub(self.completed().await?.0.try_into()?) {
            figures = self.file("scattered", missing.min(FILL_ROWS)).await?.1;
        }
        figures.extend(
            memory(self.worker.process.id(), "VmHWM").map(|bytes| ("worker_mb".into(), megabytes(bytes))),
        );
        let size = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
            WHERE relnamespace = 'remit'::regnamespace AND relkind = 'r' AND relname NOT IN ('accounts', 'fundings')";
        let bytes = self.number("alpha", size).await? + self.number("beta", size).await?;
        figures.push(("stored_bytes_each".into(), bytes as f64 / f64::from(stored)));
        Ok(figures)
    }

    pub(super) async fn import(&self) -> Result<Figures> {
        let rows = self.options.rows;
        let text: String = (0..rows).map(|number| format!("beta:imported-{number},USD,100.00\n")).collect();
        self.site.write("import.csv", format!("account,currency,balance\n{text}"))?;
        let (took, peak_mb) = self.time("account import import.csv", 0).await?;
        Ok(vec![("per_second".into(), f64::from(rows) / took.as_secs_f64()), ("cli_mb".into(), peak_mb)])
    }

    /// The commands that read.
    pub(super) async fn commands(&self) -> Result<Figures> {
        let newest = self.site.succeed("list --limit 1 --json").await?.json();
        let text =
            |value: &serde_json::Value| value.as_str().map(String::from).context("a transfer is stored");
        let (id, account) =
            (text(&newest["transaction_id"])?, text(&newest["request"]["source_account_id"])?);
        let order = fastrand::u64(..);
        self.site.succeed(&format!("transfer alpha:1 beta:1 1 USD --meta order={order}")).await?;
        let mut figures = Figures::new();
        for (name, command) in [
            ("start_up", "--version".into()),
            ("status", format!("status {id}")),
            ("show", format!("account show {account}")),
            ("list", "list".into()),
            ("list_account", format!("list --account {account}")),
            ("list_metadata", format!("list --meta order={order}")),
            ("list_open", "list --open".into()),
            ("statement", format!("account statement {account} --limit 50")),
            ("statement_newest", format!("account statement {account} --limit 50 --newest-first")),
            ("past_balance", format!("account show {account} --at 1s")),
            ("recover", "recover".into()),
        ] {
            let run = async || Ok(self.time(&command, 0).await?.0);
            figures.push((format!("{name}_ms"), median_ms(run).await?));
        }
        let transfers = self.completed().await?.0 as f64;
        for (name, command) in [
            ("reconcile", "reconcile"),
            ("trial_balance", "trial-balance"),
            ("journal_csv", "journal --csv"),
            ("journal_json", "journal --json"),
        ] {
            let (took, peak_mb) = self.time(command, 0).await?;
            figures.push((format!("{name}_per_second"), transfers / took.as_secs_f64()));
            figures.push((format!("{name}_mb"), peak_mb));
        }
        Ok(figures)
    }

    /// How long a command took, and its peak memory in megabytes.
    async fn time(&self, command: &str, code: i32) -> Result<(Duration, f64)> {
        let began = Instant::now();
        let child = self.site.cli(command).stdout(Stdio::null()).spawn()?;
        let (id, mut peak) = (child.id().context("it is running")?, 0);
        let mut exit = std::pin::pin!(child.wait_with_output());
        let output = loop {
            tokio::select! {
                output = &mut exit => break output?,
                () = tokio::time::sleep(Duration::from_millis(20)) => peak = memory(id, "VmHWM").unwrap_or(peak),
            }
        };
        ensure!(output.status.code() == Some(code), "`remit {command}`: {output:?}");
        Ok((began.elapsed(), megabytes(peak)))
    }
}
