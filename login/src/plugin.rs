//! Running a kubeconfig's `exec` plugin.

use std::{
    fmt,
    fs::File,
    io::{self, ErrorKind, IsTerminal},
    process::Stdio,
};

use kube::config::{ExecConfig, ExecInteractiveMode};
use rustix::{process::getpgrp, termios::tcgetpgrp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, process::Command};

use super::{
    credential::{Credential, bearer},
    error::Error,
    session::Session,
    tls, yaml,
};

const LONGEST_OUTPUT: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    First,
    Refresh,
}

pub struct Plugin(pub ExecConfig);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub fn gets_stdin(&self, occasion: Occasion) -> bool {
        let has_terminal = io::stdin().is_terminal();
        match self.0.interactive_mode {
            Some(ExecInteractiveMode::Never) => false,
            Some(ExecInteractiveMode::Always) => has_terminal,
            _ => has_terminal && may_prompt(occasion),
        }
    }

    pub async fn run(&self, occasion: Occasion) -> Result<Credential, Error> {
        let credential = async { credential_in(&self.output(occasion).await?) };
        credential.await.map_err(|cause| Error::Credentials(format!("{self} {cause}")))
    }

    async fn output(&self, occasion: Occasion) -> Result<Vec<u8>, String> {
        let gets_stdin = self.gets_stdin(occasion);
        if self.0.interactive_mode == Some(ExecInteractiveMode::Always) && !gets_stdin {
            return Err("has `interactiveMode: Always`, and standard input is not a terminal".to_owned());
        }
        let (mut command, is_apart) = (self.command(gets_stdin), !gets_stdin && !may_prompt(occasion));
        if is_apart {
            Session::begin_with(&mut command);
        }
        let mut child = command.spawn().map_err(|error| match (error.kind(), &self.0.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => format!("was not found. {}", hint.trim()),
            (ErrorKind::NotFound, None) => "was not found".to_owned(),
            _ => format!("cannot start: {error}"),
        })?;
        let session = child.id().filter(|_| is_apart).and_then(Session::led_by);
        let mut output = Vec::new();
        let mut stdout = child.stdout.take().expect("it is piped").take(LONGEST_OUTPUT);
        stdout.read_to_end(&mut output).await.map_err(|error| format!("cannot be read: {error}"))?;
        if stdout.limit() == 0 {
            return Err("printed 1 MiB or more".to_owned());
        }
        let ended = child.wait().await;
        session.into_iter().for_each(Session::let_go);
        match ended {
            Ok(status) if status.success() => Ok(output),
            Ok(status) => Err(format!("failed with {status}")),
            Err(error) => Err(format!("cannot be waited for: {error}")),
        }
    }

    fn command(&self, gets_stdin: bool) -> Command {
        let Self(plugin) = self;
        let mut spec = json!({"interactive": gets_stdin});
        if plugin.provide_cluster_info {
            spec["cluster"] = json!(plugin.cluster);
        }
        let info = json!({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec});
        let variables = plugin.env.iter().flatten();
        let mut command = Command::new(plugin.command.as_deref().unwrap_or_default());
        command
            .args(plugin.args.iter().flatten())
            .envs(variables.filter_map(|it| Some((it.get("name")?, it.get("value").map_or("", String::as_str)))))
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(if gets_stdin { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        for name in plugin.drop_env.iter().flatten() {
            command.env_remove(name);
        }
        command
    }
}

/// A refresh must not take what is typed for the command of `dlock run`, or stop a job in the background.
fn may_prompt(occasion: Occasion) -> bool {
    occasion == Occasion::First || File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

fn credential_in(output: &[u8]) -> Result<Credential, String> {
    let printed = serde_saphyr::from_slice::<Value>(output).unwrap_or_default();
    let status = printed.get("status").ok_or("printed no ExecCredential with a `status`")?;
    let status: Status = yaml::decode(status).map_err(|cause| format!("printed a status whose {cause}"))?;
    let certificate = match (status.client_certificate_data, status.client_key_data) {
        (None, None) if status.token.is_none() => return Err("gave neither a token nor a certificate".to_owned()),
        (None, None) => None,
        (chain, key) => {
            let loaded = tls::client_certificate(chain.unwrap_or_default().as_ref(), key.unwrap_or_default().as_ref());
            Some(loaded.map_err(|cause| format!("gave a certificate or key that cannot be used: {cause}"))?)
        }
    };
    let authorization = status.token.as_deref().map(bearer).transpose();
    let authorization = authorization.map_err(|cause| format!("gave a token that cannot be used: {cause}"))?;
    // The last day of 9999, which some write for never, is out of jiff's range.
    let expires = status.expiration_timestamp.and_then(|text| text.parse().ok());
    Ok(Credential { authorization, certificate, expires })
}

/// Without its arguments, which may hold a secret.
impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the login plugin {}", self.0.command.as_deref().unwrap_or("with no `command`"))
    }
}
