//! What the console must do whatever the browser: sessions, forgery, permissions and repeats.
//! `dev/tests/browser` has each page's job.

use remit_dev::http::Http;
use reqwest::{Client, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::json;

use crate::{
    api_world::{ALL, HalfSent, decide, key, send, transfer},
    world::{World, until},
};

/// A person's browser, as far as it keeps a cookie and sends forms.
#[derive(Clone)]
struct Person {
    client: Client,
    base: String,
    cookie: String,
    token: String,
}

#[derive(Debug)]
struct Shown {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Person {
    fn stranger(http: &Http) -> Self {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap();
        Self { client, base: format!("{}/console", http.base), cookie: String::new(), token: String::new() }
    }

    async fn sign_in(http: &Http) -> Self {
        let mut person = Self::stranger(http);
        let signed_in = person.post("/sign-in", &[("key", &http.key)]).await;
        person.cookie = signed_in.header("set-cookie").split(';').next().unwrap().into();
        person.token = person.get("").await.field("token");
        person
    }

    async fn get(&self, page: &str) -> Shown {
        self.ask(self.client.get(format!("{}{page}", self.base))).await
    }

    fn form(&self, page: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        let body = body.append_pair("token", &self.token).extend_pairs(fields).finish();
        self.client.post(format!("{}{page}", self.base)).body(body)
    }

    async fn post(&self, page: &str, fields: &[(&str, &str)]) -> Shown {
        self.ask(self.form(page, fields)).await
    }

    async fn ask(&self, request: RequestBuilder) -> Shown {
        let response = request.header("cookie", &self.cookie).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Shown { status, headers, text: response.text().await.unwrap() }
    }

    /// A page with the note that a change or a question has left.
    async fn note_after(&self, redirect: Shown) -> String {
        let note = redirect.header("set-cookie").split(';').next().unwrap();
        Self { cookie: format!("{}; {note}", self.cookie), ..self.clone() }.get("/reviews").await.text
    }

    async fn is_signed_in(&self) -> bool {
        self.get("/sign-out").await.status != 303
    }
}

impl Shown {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name}: {self:?}")).to_str().unwrap()
    }

    fn field(&self, name: &str) -> String {
        let (_, rest) =
            self.text.split_once(&format!("name=\"{name}\" value=\"")).unwrap_or_else(|| panic!("{self:?}"));
        rest.split('"').next().unwrap().into()
    }
}

#[tokio::test]
async fn a_session_is_shared_by_workers_resists_forgery_and_ends() {
    let mut world = World::idle().await;
    let [http, colleague] = world.serve("", [("dana", ALL), ("finn", ALL)]).await;
    let (stranger, second) = (Person::stranger(&http), world.site.worker().await.unwrap());
    assert_eq!(
        stranger.get("/accounts").await.header("location"),
        "/console/sign-in?next=%2Fconsole%2Faccounts"
    );
    assert_eq!(stranger.post("/sign-in", &[("key", &http.key[1..])]).await.status, 403);

    let signing_in =
        || stranger.form("/sign-in", &[("key", &http.key), ("next", "//elsewhere.test/console/")]);
    assert_eq!(stranger.ask(signing_in().header("origin", "http://elsewhere.test")).await.status, 403);
    let behind_tls = stranger.ask(signing_in().header("origin", http.base.replace("http:", "https:"))).await;
    assert_eq!(behind_tls.header("location"), "/console");
    for attribute in ["HttpOnly", "SameSite=Lax", "Secure", "Path=/console"] {
        assert!(behind_tls.header("set-cookie").contains(attribute), "{behind_tls:?}");
    }

    let (dana, other) = (Person::sign_in(&http).await, Person::sign_in(&http).await);
    let page = dana.get("").await;
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'; style-src 'self'; script-src 'self';")
    );
    assert_eq!(page.header("cache-control"), "no-store");
    let secret = dana.cookie.split_once('=').unwrap().1;
    let hashed = format!("SELECT count(*) FROM remit.sessions WHERE token_hash = sha256('{secret}')");
    assert_eq!(world.number("alpha", &hashed).await, 1);

    let freeze = [("id", "alpha:alice"), ("status", "frozen"), ("reason", "stolen card")];
    for token in ["", &other.token] {
        assert_eq!(
            Person { token: token.into(), ..dana.clone() }.post("/account", &freeze).await.status,
            403
        );
    }
    assert_eq!(
        dana.ask(dana.form("/account", &freeze).header("sec-fetch-site", "same-site")).await.status,
        403
    );
    assert_eq!(world.json(0, "account show alpha:alice").await["status"], "open");
    let elsewhere = Person { base: format!("http://127.0.0.1:{}/console", second.api_port), ..dana.clone() };
    assert_eq!(elsewhere.post("/account", &freeze).await.status, 303);
    assert_eq!(world.json(0, "account show alpha:alice").await["status"], "frozen");

    // A file of several parts goes to one worker, is previewed on another, and is its sender's alone.
    let padding = "x".repeat(500_000);
    let rows: String =
        (1..=10).map(|cents| format!("alpha:alice,beta:bob,0.{cents:02},USD,{padding}\n")).collect();
    let part = |name: &str| {
        format!("--b\r\ncontent-disposition: form-data; name=\"{name}\"; filename=\"f.csv\"\r\n\r\n")
    };
    let upload = |token: &str| {
        let body =
            format!("{}{token}\r\n{}from,to,amount,currency,x\n{rows}\r\n--b--", part("token"), part("file"));
        dana.form("/batches/upload", &[]).header("content-type", "multipart/form-data; boundary=b").body(body)
    };
    let file = dana.ask(upload(&dana.token)).await.header("location").split('=').nth(1).unwrap().to_owned();
    let preview = format!("/batches/preview?id=jan&file={file}");
    assert!(elsewhere.get(&preview).await.text.contains("0.55 USD will be paid, in 10 rows"));
    assert_eq!(Person::sign_in(&colleague).await.get(&preview).await.status, 400);

    elsewhere.post("/sign-out", &[]).await;
    assert!(!dana.is_signed_in().await && other.is_signed_in().await);

    let age = async |change: &str| world.sql("alpha", &format!("UPDATE remit.sessions SET {change}")).await;
    let idle = "used_at = used_at - interval '20 minutes'";
    age(idle).await;
    assert!(other.is_signed_in().await, "a use starts the idle time anew");
    age(idle).await;
    assert_eq!(other.ask(other.client.get(&other.base).header("remit-live", "1")).await.status, 200);
    age(idle).await;
    assert!(!other.is_signed_in().await, "a page that updates itself does not");

    let old = Person::sign_in(&http).await;
    age("created_at = now() - interval '13 hours'").await;
    assert!(!old.is_signed_in().await);

    let last = Person::sign_in(&http).await;
    let unfreeze = format!("token={}&id=alpha:alice&status=open&reason=found", last.token);
    let late =
        HalfSent::start(&http, "/console/account", &format!("cookie: {}", last.cookie), unfreeze).await;
    world.configure(&key("erik", "read").settings()).unwrap();
    until("the session to end with its key", async || !last.is_signed_in().await).await;
    late.finish().await;
    assert_eq!(world.json(0, "account show alpha:alice").await["status"], "frozen");
    let log = world.worker.as_ref().unwrap().logged();
    assert!(!log.contains(&http.key[6..]) && !log.contains(secret));
}

#[tokio::test]
async fn people_decide_only_what_they_may_and_were_shown_and_only_once() {
    let mut world = World::idle().await;
    let names = [("dana", ALL), ("erik", "read,approve"), ("rita", "read"), ("shop", "send")];
    let [api, erik, rita, shop] = world.serve("[limits.USD]\nreview_above = '10.00'", names).await;
    let (dana, erik, rita) =
        (Person::sign_in(&api).await, Person::sign_in(&erik).await, Person::sign_in(&rita).await);
    for id in ["t1", "t2"] {
        send(&api, id, 20, json!({})).await;
    }
    send(&api, "paid", 10, json!({"metadata": {"order": "1234"}})).await;
    send(&api, "refused", 500, json!({})).await;
    send(&api, "held", 5, json!({"hold_seconds": 900})).await;
    decide(&api, "held/cancel", json!({})).await;

    let shop = Person::sign_in(&shop).await;
    for page in ["", "/reviews", "/transfers", "/stuck", "/events", "/accounts", "/books", "/search?q=t1"] {
        assert_eq!((shop.get(page).await.status, rita.get(page).await.status < 400), (403, true), "{page}");
    }
    let offers = async |person: &Person| person.get("/transfer?id=t1").await.text.contains("verb=approve");
    assert_eq!([offers(&dana).await, offers(&rita).await, offers(&erik).await], [false, false, true]);

    let since = erik.get("/reviews/decide?verb=approve&id=alpha:t1").await.field("since");
    let approval = |id, since| [("verb", "approve"), ("id", id), ("since", since), ("reason", "checked")];
    assert_eq!(rita.post("/reviews/decide", &approval("alpha:t1", &since)).await.status, 403);
    dana.post("/reviews/decide", &approval("alpha:t1", &since)).await;
    erik.post("/reviews/decide", &approval("alpha:t2", &since)).await;
    assert_eq!(
        world.balances().await,
        (50, 10),
        "neither a sender's approval counts, nor one of another review"
    );
    let approval = approval("alpha:t1", &since);
    tokio::join!(erik.post("/reviews/decide", &approval), erik.post("/reviews/decide", &approval));
    world.await_status("t1", "COMPLETED").await;

    // A cancel that was stored too late is not counted as one.
    let cancel =
        "INSERT INTO remit.decisions (decided_at, number, is_verified, transfer, action, decided_by, why)
        VALUES (now(), 2, true, 't1', 'cancel', 'dana', '')";
    world.sql("alpha", cancel).await;
    let cancel = [("verb", "cancel"), ("id", "alpha:t1"), ("since", &since), ("reason", "doubtful")];
    let note = dana.note_after(dana.post("/reviews/decide", &cancel).await).await;
    assert!(note.contains("0 transfers cancelled. Cannot cancel alpha:t1: it is too late"), "{note}");

    let reversal = [
        ("verb", "reverse"),
        ("id", "alpha:paid"),
        ("reference", "r1"),
        ("part", "3.00"),
        ("reason", "faulty"),
    ];
    assert_eq!(erik.post("/decide", &reversal).await.status, 403);
    let answers = tokio::join!(dana.post("/decide", &reversal), dana.post("/decide", &reversal));
    assert_eq!((answers.0.status, answers.1.status), (303, 303));
    until("the reversal", async || world.balances().await == (53, 27)).await;
    assert_eq!(world.json(0, "status paid").await["reversed_minor"], 300);

    // The workers count in the background: two paid, and one each open, refunded and refused.
    let counts = [("Paid", 2), ("Open", 1), ("Refunded", 1), ("Refused", 1)];
    let has_counts =
        |text: String| counts.iter().all(|(name, count)| text.contains(&format!("\"{name}\">{count}<")));
    until("the day's counts", async || has_counts(rita.get("").await.text)).await;
    assert_eq!(rita.get("/search?q=1234").await.header("location"), "/console/transfers?meta=order%3D1234");
}

#[tokio::test]
async fn an_approver_is_shown_every_payee_and_offered_only_what_would_be_paid() {
    let mut world = World::idle().await;
    world.open_accounts([("alpha:fees".into(), 0)]).await.unwrap();
    let limits = "[limits.USD]\nbatch_review_above = '10.00'\nreview_above = '10.00'";
    let [erik, fay] = world.serve(limits, [("erik", ALL), ("fay", ALL)]).await;
    let splits = json!([{"account_id": "alpha:fees", "amount_minor": 1900}]);
    let rows = [
        transfer("t1", 20, json!({"splits": splits})),
        transfer("t2", 1, json!({"hold_seconds": 900, "delay_seconds": 60})),
    ];
    world.write("pay.jsonl", rows.map(|row| format!("{row}\n")).concat()).unwrap();
    world.expect(4, "batch pay.jsonl --id b1 --yes").await;
    let status = async || fay.get("/v1/batches/b1").await.unwrap().body["status"].take();
    until("the batch to be weighed", async || status().await == "awaits_approval").await;
    let (erik_api, erik, fay) = (&erik, Person::sign_in(&erik).await, Person::sign_in(&fay).await);
    let shows = async |person: &Person, page: &str, text: &str| {
        let shown = person.get(page).await;
        assert!(shown.text.contains(text), "{text}: {shown:?}");
    };
    for line in
        [",splits,hold_seconds,delay_seconds\n", ",NOT_SENT,,alpha:fees=19.00,,\n", ",NOT_SENT,,,900,60\n"]
    {
        shows(&fay, "/batch/report?id=b1", line).await;
    }

    for page in ["/batches", "/batch/decide?id=b1&verb=approve"] {
        shows(&fay, page, " (unverified)").await;
    }

    for verb in ["pause", "resume"] {
        erik_api.post(&format!("/v1/batches/b1/{verb}"), &json!({})).await.unwrap();
    }
    fay.post("/batch/decide", &[("id", "b1"), ("verb", "approve"), ("reason", "checked")]).await;
    world.await_status("t1", "MANUAL_REVIEW").await;
    let question = "/reviews/decide?verb=approve&id=alpha:t1";
    for page in ["/reviews", question] {
        shows(&fay, page, "1.00 USD for beta:bob").await;
        shows(&fay, page, "19.00 USD for alpha:fees").await;
    }
    let listed = world.expect(0, "approve --batch b1 --flagged --dry-run").await.stdout;
    assert!(listed.contains("beta:bob (1.00), alpha:fees (19.00)"), "{listed}");

    for page in ["/reviews", "/transfer?id=alpha:t1"] {
        let text = erik.get(page).await.text;
        assert!(text.contains("You sent or resumed its batch") && !text.contains("Approve…"), "{text}");
    }
    let note = erik.note_after(erik.get(question).await).await;
    assert!(note.contains("You sent or resumed the batch of alpha:t1"), "{note}");
    world.expect(0, "account freeze beta:bob").await;
    let note = fay.note_after(fay.get(question).await).await;
    assert!(note.contains("would refund it: beta:bob is frozen"), "{note}");
}
