//! The tutorial's commands print what it says they do.

use remit_dev::{services::Services, site::Site};

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

#[tokio::test]
async fn each_command_prints_what_the_page_shows() {
    let services = Services::start(1).await.unwrap();
    let site = Site::new(&services.temporal, &services.postgres, "").await.unwrap();
    let _worker = site.worker().await.unwrap();
    let blocks = TUTORIAL.split("```").filter_map(|block| block.strip_prefix("console"));
    let examples = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ remit ").skip(1)));
    assert_eq!(examples.len(), TUTORIAL.matches("$ remit").count());
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap();
        let ran = site.remit(command).await;
        let printed = without_times(&format!("{} {}", ran.stdout, ran.stderr));
        assert!(printed.contains(&without_times(shown)), "remit {command}: {ran:#?}");
    }
}

fn without_times(text: &str) -> String {
    let words = text.split_whitespace().filter(|word| chrono::DateTime::parse_from_rfc3339(word).is_err());
    Vec::from_iter(words).join(" ")
}
