//! The worked examples of docs/migrating.md.

mod flawed;
mod with_dlock;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    conformance::built,
    support::{Namespace, Process, Run, free_port, repository, tool, within},
};

fn example(name: &str) -> PathBuf {
    repository("examples/migrating").join(name)
}

fn python(ns: &Namespace, script: &str, file: &Path) -> Command {
    let mut python = ns.command(built("python-with-dlock"));
    python.arg(example(script)).arg(file);
    python
}

/// A replica whose job logs its name in the file `job`, and lasts while the file `busy` exists.
fn replica(ns: &Namespace, program: PathBuf, name: &str, job: &str) -> Command {
    let mut command = ns.command(program);
    command.args([job, "sh", "-c", "echo $REPLICA >> $0; while [ -e busy ]; do sleep 0.1; done", job]);
    command.env("REPLICA", name).current_dir(ns.path(""));
    command
}

struct Service {
    port: u16,
    process: Process,
}

impl Service {
    fn start(source: &str, args: &[&str], kubeconfig: &Path) -> Self {
        let port = free_port();
        let mut java = tool("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"])
            .arg(built("java-jars").join("*"))
            .env("KUBECONFIG", kubeconfig)
            .arg(example(source))
            .arg(port.to_string())
            .args(args);
        Self { port, process: java.start() }
    }

    /// The status and body of the answer.
    async fn post(&self, path: &str) -> (u16, String) {
        self.process.wait_for_log("listening").await;
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        stream.write_all(format!("POST {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        within("the service answers", stream.read_to_string(&mut answer)).await.unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    async fn expect(&self, status: u16, path: &str) -> String {
        let (answered, body) = self.post(path).await;
        assert_eq!(answered, status, "{path}: {body}");
        body
    }
}

#[test]
fn the_guide_quotes_the_examples_as_they_are() {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let files =
        fs::read_dir(example("")).unwrap().map(|file| file.unwrap().path()).chain([example("run-once/main.go")]);
    let sources = squeeze(&files.filter_map(|file| fs::read_to_string(file).ok()).collect::<String>());
    let guide = fs::read_to_string(repository("docs/migrating.md")).unwrap();
    let quotes: Vec<_> = guide.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1).collect();
    assert!(quotes.len() >= 6);
    for quote in quotes {
        assert!(sources.contains(&squeeze(quote)), "{quote}");
    }
}
