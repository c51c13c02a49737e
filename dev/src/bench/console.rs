//! The console's pages, timed from the request to the last byte.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, header::COOKIE, redirect::Policy};

use super::{Bench, Figures, median_ms};

impl Bench<'_> {
    pub(super) async fn pages(&mut self) -> Result<Figures> {
        self.restart_worker("").await?;
        let http = self.worker.http(&self.key.key)?;
        let console = format!("{}/console", http.base);
        let unfollowing = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build()?;
        let signed_in =
            unfollowing.post(format!("{console}/sign-in")).body(format!("key={}", http.key)).send().await?;
        let cookie = signed_in.headers().get("set-cookie").context("the key signs in")?.to_str()?;
        let cookie = cookie.split(';').next().unwrap_or_default();

        let mut db = self.services.postgres[0].connect(&format!("{}alpha", self.prefix)).await?;
        let newest = "SELECT id, source, batch FROM remit.transfers WHERE batch IS NOT NULL
            ORDER BY created_at DESC LIMIT 1";
        let (id, account, batch): (String, String, String) =
            sqlx::query_as(newest).fetch_one(&mut db).await?;
        let mut figures = Figures::new();
        for (name, page) in [
            ("overview", String::new()),
            ("search", format!("/search?q={id}")),
            ("transfer", format!("/transfer?id={id}")),
            ("transfers", "/transfers".into()),
            ("refused", "/transfers?status=failed".into()),
            ("open_of_account", format!("/transfers?status=open&account={account}")),
            ("open_of_batch", format!("/transfers?status=open&batch={batch}")),
            ("refused_of_batch", format!("/transfers?status=failed&batch={batch}")),
            ("account_in_batch", format!("/transfers?account={account}&batch={batch}")),
            ("reviews", "/reviews".into()),
            ("batches", "/batches".into()),
            ("batch", format!("/batch?id={batch}")),
            ("accounts", "/accounts".into()),
            ("account", format!("/account?id={account}")),
        ] {
            let show = async || {
                let began = Instant::now();
                let shown = http.client.get(format!("{console}{page}")).header(COOKIE, cookie).send().await?;
                ensure!(
                    shown.status() == 200 && !shown.url().path().ends_with("sign-in"),
                    "{page}: {shown:?}"
                );
                shown.bytes().await?;
                Ok(began.elapsed())
            };
            figures.push((format!("{name}_ms"), median_ms(show).await?));
        }
        Ok(figures)
    }
}
