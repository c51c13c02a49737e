//! Keys, and what the HTTP API refuses.

use crate::world::{World, until};

#[tokio::test]
async fn keys_come_and_go_with_no_restart_and_stay_out_of_the_log() {
    let world = World::new().await;
    let worker = world.worker.as_ref().unwrap();
    let new = async |name| {
        let printed = world.expect(0, &format!("key new {name} --may read,send")).await.stdout;
        let (key, lines) = printed.split_once("\n\n").unwrap();
        (worker.http(key).unwrap(), lines.to_owned())
    };
    let ((shop, shop_lines), (dana, dana_lines)) = (new("shop").await, new("dana@example.com").await);
    let status = async |http: &remit_dev::http::Http| {
        http.get("/v1/accounts/alpha:alice").await.ok().map(|reply| reply.status)
    };
    assert_eq!(status(&shop).await, None, "with no key, nothing listens");

    world.configure(&format!("{shop_lines}{dana_lines}")).unwrap();
    until("the keys to work", async || status(&shop).await == Some(200)).await;
    let refused = shop.with_key(&shop.key[1..]).get("/v1/accounts/alpha:alice").await.unwrap();
    assert_eq!((refused.status, refused.body["code"].as_str()), (401, Some("unauthorized")));
    assert_eq!(refused.headers["content-type"], "application/problem+json");

    // Even a file that is no longer TOML takes a key away, and only that key.
    world.configure(&format!("{dana_lines}[")).unwrap();
    until("the key to stop working", async || status(&shop).await == Some(401)).await;
    assert_eq!(status(&dana).await, Some(200));
    world.configure(&dana_lines.replace("\"read\", ", "")).unwrap();
    until("the permission to go", async || status(&dana).await == Some(403)).await;
    assert!(!worker.logged().contains(&shop.key[6..]));
    world.complains(2, "key new Dana --may read", "lower-case").await;
}
