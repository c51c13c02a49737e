//! Closed loops of callers of the HTTP API, each on a connection of its own.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use remit_domain::{Request, Split};
use reqwest::{Method, RequestBuilder};

use super::{
    Bench, Figures,
    load::{closed_loop, request},
};
use crate::{eventually, http::Http};

const HOLDS_AT_ONCE: usize = 256;

/// Returns how many transfers completed, with the warm-up's.
pub(super) async fn measure(bench: &Bench<'_>, kind: &str, callers: usize) -> Result<(i64, Figures)> {
    let (http, duration) = (bench.worker.http(&bench.key.key)?, bench.duration());
    let send = async |request: &Request, status| expect(http.posting("/v1/transfers", request), status).await;
    let read = async |path: String| {
        let figures =
            closed_loop(callers, duration, async || expect(http.request(Method::GET, &path), 200).await);
        anyhow::Ok(figures.await?.1)
    };
    match kind {
        "http" | "http-fraud" => closed_loop(callers, duration, async || send(&request()?, 200).await).await,
        "http-workflow" => {
            let with_workflow = async || {
                let mut body = serde_json::json!(request()?);
                body["workflow"] = true.into();
                expect(http.posting("/v1/transfers", &body), 200).await
            };
            closed_loop(callers, duration, with_workflow).await
        }
        "http-fee" => {
            let splits = vec![Split { account_id: "alpha:fees".parse()?, amount_minor: 1 }];
            closed_loop(callers, duration, async || {
                send(&Request { splits: splits.clone(), ..request()? }, 200).await
            })
            .await
        }
        "http-hold" => {
            let hold_and_capture = async || {
                let request = Request { hold_seconds: Some(900), ..request()? };
                send(&request, 202).await?;
                expect(
                    http.posting(&format!("/v1/transfers/{}/capture", request.key()), &serde_json::json!({})),
                    200,
                )
                .await
            };
            closed_loop(callers, duration, hold_and_capture).await
        }
        "http-balance" => Ok((0, read("/v1/accounts/alpha:1".into()).await?)),
        "http-status" => {
            let request = request()?;
            send(&request, 200).await?;
            Ok((1, read(format!("/v1/transfers/{}", request.key())).await?))
        }
        "http-expiry" => expire(bench, &http).await,
        _ => bail!("there is no work called {kind}"),
    }
}

/// As many holds as a file has rows expire within one second, while a lone caller goes on paying.
async fn expire(bench: &Bench<'_>, http: &Http) -> Result<(i64, Figures)> {
    let rows = bench.options.rows as usize;
    let expires_at = tokio::time::Instant::now() + Duration::from_millis(2000 + rows as u64 / 3);
    let holding = (0..HOLDS_AT_ONCE).map(async |caller| {
        for _ in (caller..rows).step_by(HOLDS_AT_ONCE) {
            let left = expires_at.saturating_duration_since(tokio::time::Instant::now());
            let request = Request { hold_seconds: Some(left.as_secs().try_into()?), ..request()? };
            expect(http.posting("/v1/transfers", &request), 202).await?;
        }
        anyhow::Ok(())
    });
    futures::future::try_join_all(holding).await?;
    tokio::time::sleep_until(expires_at - Duration::from_secs(1)).await;
    let refunding = async {
        let open = "SELECT count(*) FROM (SELECT FROM remit.open_transfers LIMIT 2) open";
        let is_done = async || bench.number("alpha", open).await.ok().filter(|open| *open <= 1);
        eventually("the refunds", Duration::from_secs(600), is_done).await.map(|_| expires_at.elapsed())
    };
    let paying = closed_loop(1, bench.duration(), async || {
        expect(http.posting("/v1/transfers", &request()?), 200).await
    });
    let (took, (completed, mut figures)) = tokio::try_join!(refunding, paying)?;
    figures.push(("all_refunded_seconds".into(), took.as_secs_f64()));
    Ok((completed, figures))
}

async fn expect(call: RequestBuilder, status: u16) -> Result<()> {
    let response = call.send().await?;
    let (got, body) = (response.status(), response.bytes().await?);
    ensure!(got == status, "{got}: {}", String::from_utf8_lossy(&body));
    Ok(())
}
