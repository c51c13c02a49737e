//! TLS, API keys, PgBouncer and least privilege.

use std::{fs, net::Ipv4Addr, os::unix::fs::PermissionsExt, sync::Arc};

use futures::future::join_all;
use nix::sys::signal::Signal;
use rcgen::{CertifiedKey, KeyPair};
use remit_dev::{
    binaries::{binaries, checkout},
    process::{Process, free_port, is_free},
    services::Services,
    site::{Ran, Worker},
};
use remit_domain::Status;
use rustls::{RootCertStore, ServerConfig, pki_types::PrivateKeyDer, server::WebPkiClientVerifier};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::world::{PATIENCE, SEND, World, between, until};

/// Writes a self-signed certificate for 127.0.0.1 as `name.crt` and `name.key`.
fn certify(world: &World, name: &str) -> CertifiedKey<KeyPair> {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    world.write(&format!("{name}.crt"), certified.cert.pem()).unwrap();
    world.write(&format!("{name}.key"), certified.signing_key.serialize_pem()).unwrap();
    certified
}

/// A TLS endpoint that wants the client's certificate if one is given.
#[allow(deprecated, reason = "the process has one provider")]
async fn tls_endpoint(
    world: &World<'_>,
    client: Option<&CertifiedKey<KeyPair>>,
) -> (TcpListener, TlsAcceptor) {
    remit_dev::choose_tls_provider();
    let (server, mut roots) = (certify(world, "server"), RootCertStore::empty());
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        roots.add(client.cert.der().clone()).unwrap();
        WebPkiClientVerifier::builder(roots.into()).build().unwrap()
    });
    let key = PrivateKeyDer::try_from(server.signing_key.serialize_der()).unwrap();
    let mut config = ServerConfig::builder()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![server.cert.into()], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    (TcpListener::bind((Ipv4Addr::LOCALHOST, free_port())).await.unwrap(), Arc::new(config).into())
}

#[tokio::test]
async fn both_binaries_reach_temporal_over_mutual_tls() {
    let world = World::idle().await;
    let (listener, acceptor) = tls_endpoint(&world, Some(&certify(&world, "client"))).await;
    let (address, temporal) = (listener.local_addr().unwrap().to_string(), world.services.temporal.port);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let accepting = acceptor.accept(client);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut accepting.await?,
                    &mut TcpStream::connect((Ipv4Addr::LOCALHOST, temporal)).await?,
                )
                .await
            });
        }
    });
    let settings = [
        ("TEMPORAL_ADDRESS", address.as_str()),
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "server.crt"),
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", "client.crt"),
        ("TEMPORAL_TLS_CLIENT_KEY_PATH", "client.key"),
    ];
    let mut worker = world.command(&binaries().worker);
    worker.envs(settings);
    let worker = Worker::spawn(worker, world.folder.path()).unwrap();
    worker.await_ready().await.unwrap();
    for (given, code) in [(2, 1), (4, 0)] {
        let ran = Ran::from(world.cli(SEND).envs(settings[..given].to_vec()).output().await.unwrap());
        assert_eq!(ran.code, code, "{ran:#?}");
    }
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn an_api_key_is_sent_over_tls_and_never_printed() {
    let world = World::idle().await;
    let (listener, acceptor) = tls_endpoint(&world, None).await;
    let mut cli = world.cli(SEND);
    cli.env("TEMPORAL_ADDRESS", listener.local_addr().unwrap().to_string())
        .env("TEMPORAL_API_KEY", "hunter2");
    let sending = cli.env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "server.crt").spawn().unwrap();
    let tls = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
    let (request, _) = h2::server::handshake(tls).await.unwrap().accept().await.unwrap().unwrap();
    assert_eq!(request.headers()["authorization"], "Bearer hunter2");
    drop((request, listener));
    let ran = crate::world::finished(sending).await;
    assert!(ran.code == 1 && !ran.stderr.contains("hunter2"), "{ran:#?}");
}

#[tokio::test]
async fn a_ledger_is_reached_over_tls_and_its_certificate_is_checked() {
    let services = Services::start(1).await.unwrap();
    let (mut world, server) = (World::on(&services).await, &services.postgres[0]);
    let _ = (certify(&world, "server"), certify(&world, "stranger"));
    for name in ["server.crt", "server.key"] {
        let path = server.folder.join("data").join(name);
        fs::copy(world.folder.join(name), &path)
            .and(fs::set_permissions(&path, fs::Permissions::from_mode(0o600)))
            .unwrap();
        server.give(&[&format!("data/{name}")]).unwrap();
    }
    world.sql("alpha", "ALTER SYSTEM SET ssl = on").await;
    world.sql("alpha", "SELECT pg_reload_conf()").await;
    let url = |trusted| {
        format!("{}?sslmode=verify-full&sslrootcert={trusted}.crt", server.url(&world.database("beta")))
    };
    let (right, wrong) = (url("server"), url("stranger"));
    world.set_url("beta", right.clone());
    world.start_worker("").await;
    world.expect(0, SEND).await;
    for mode in ["verify-full", "verify-ca", "require"] {
        world.set_url("beta", right.replace("verify-full", mode));
        world.expect(0, "account show beta:bob").await;
        world.set_url("beta", wrong.replace("verify-full", mode));
        world.complains(1, "account show beta:bob", "certificate").await;
    }
}

async fn pgbouncer(world: &mut World<'_>, prepared_statements: u32) -> Process {
    let (server, port) = (&world.services.postgres[0], free_port());
    let name = format!("pgbouncer-{port}.ini");
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={} user=remit password={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nmax_prepared_statements = {prepared_statements}\n",
        server.port, server.password,
    );
    fs::write(server.folder.join(&name), settings).unwrap();
    let process = Process::spawn(
        server.command("pgbouncer").unwrap().arg(name),
        &world.folder.join("pgbouncer.log"),
        Signal::SIGKILL,
    )
    .unwrap();
    until("PgBouncer", async || !is_free(port)).await;
    for ledger in ["alpha", "beta"] {
        world.set_url(ledger, server.url_on(port, &world.database(ledger)));
    }
    process
}

#[tokio::test]
#[ignore = "needs PgBouncer 1.21 or later on the PATH; .ci/run provides it and runs this"]
async fn it_works_behind_pgbouncer_or_names_the_setting() {
    let mut world = World::idle().await;
    let _forgetful = pgbouncer(&mut world, 0).await;
    world.refuses_worker("max_prepared_statements").await;
    world.complains(2, "migrate", "max_prepared_statements").await;

    let _pooler = pgbouncer(&mut world, 200).await;
    world.sql("beta", "DROP SCHEMA remit CASCADE").await;
    world.expect(0, "migrate").await;
    world.expect(0, "account open beta:bob --currency USD").await;
    world.start_worker("").await;
    let client = world.client(PATIENCE).await.unwrap();
    let send = async |number: usize| {
        let request = between(&number.to_string(), "alpha:alice", "beta:bob", 15);
        if number.is_multiple_of(5) {
            client.transfer_alone(request).await
        } else {
            client.transfer(request).await
        }
    };
    assert!(
        join_all((0..200).map(send))
            .await
            .into_iter()
            .all(|state| state.unwrap().status == Status::Completed)
    );
    world.ends_with(70, 30).await;
}

#[tokio::test]
async fn the_documented_roles_are_enough_and_no_more() {
    let (receiver, mut world) = (remit_dev::receiver::Receiver::start().await.unwrap(), World::idle().await);
    let roles = ["remit_worker", "remit_operator", "remit_reader"];
    let (server, grants) =
        (&world.services.postgres[0], fs::read_to_string(checkout().join("deploy/roles.sql")).unwrap());
    world
        .sql(
            "alpha",
            &roles.map(|role| format!("CREATE ROLE {role} LOGIN PASSWORD '{}';", server.password)).concat(),
        )
        .await;
    for ledger in ["alpha", "beta"] {
        world.sql(ledger, &grants).await;
    }
    let become_role = |world: &mut World, role: &str| {
        for ledger in ["alpha", "beta"] {
            world.set_url(
                ledger,
                server.url(&world.database(ledger)).replace("//remit:", &format!("//{role}:")),
            );
        }
    };
    become_role(&mut world, "remit_worker");
    world.start_worker(&receiver.settings()).await;
    world.complains(1, "account fund alpha:alice 1 --id f1", "permission denied").await;
    become_role(&mut world, "remit_operator");
    world.write("pay.csv", "from,to,amount,currency\nalpha:alice,beta:bob,1,USD\n").unwrap();
    world.expect(4, &format!("{SEND} --hold 1h")).await;
    for command in [
        "capture t1",
        "reverse t1",
        "batch pay.csv --id b1 --yes",
        "account fund alpha:alice 1 --id f1",
        "account freeze beta:bob",
        "events --resend",
        "recover",
    ] {
        world.expect(0, command).await;
    }
    until("the events", async || receiver.inbox().deliveries.len() == 3).await;
    assert!(!world.worker.as_ref().unwrap().logged().contains("permission denied"));
    become_role(&mut world, "remit_reader");
    for command in
        ["status t1", "list", "account show alpha:alice", "account statement alpha:alice", "events"]
    {
        world.expect(0, command).await;
    }
    world.complains(0, "reconcile", "the alerts will not see this run").await;
    world.complains(1, "account unfreeze beta:bob", "permission denied").await;
    world.ends_with(100, 1).await;
}
