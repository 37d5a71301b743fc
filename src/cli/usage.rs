//! Tips for the commands and flags that people bring from other tools. clap's own go by spelling alone.

use std::env;

use clap::{
    Command,
    error::{ContextKind, ContextValue, Error, ErrorKind},
};

const STATUS: &str = "`dlock status` lists the locks, and `dlock status LOCK` shows one";
const TAKE: &str = "`dlock run LOCK -- COMMAND` holds a lock for one command, and `dlock acquire LOCK` across several";
const BREAK: &str = "`dlock break LOCK --reason TEXT` takes a lock from its holders, at once with --now";
const RELEASE: &str = "`dlock release CLAIM` ends your own hold, and `dlock break LOCK --reason TEXT` someone else's";
const AFTER_DASHES: &str = "the command and its flags go after --, as in `dlock run LOCK -- COMMAND`";

/// The words that people try, and the tip for them.
const COMMANDS: [(&str, &str); 6] = [
    ("list ls get show describe info inspect ps who locks queue watch", STATUS),
    ("lock take hold claim create try trylock try-lock wait exec do with", TAKE),
    ("unlock free cancel delete del rm remove", RELEASE),
    ("revoke force force-unlock steal kill evict clear reset recover", BREAK),
    ("extend refresh heartbeat keepalive keep-alive touch", "`dlock renew CLAIM` starts a claim's TTL again"),
    ("version", "`dlock --version` prints the version"),
];

/// The flags that people try, and the one that they mean if the command has it.
const FLAGS: [(&str, &str); 21] = [
    ("--timeout --wait-timeout --max-wait --deadline -t -w", "wait"),
    ("--nonblock --nonblocking --non-blocking --nb --try --try-lock --nowait --fail-fast", "no-wait"),
    ("--force --hard --immediate -f", "now"),
    ("--follow --wait -f", "watch"),
    ("--lease --lease-duration --expire --expires --expiry --duration --for --timeout", "ttl"),
    ("--read --read-only --reader --mode -s", "shared"),
    ("--owner --identity --id --user --name", "holder"),
    ("--message --comment --description --why --reason -m", "note"),
    ("--message --comment --description --why --note -m", "reason"),
    ("--json --yaml --format", "output"),
    ("--all -a", "all-namespaces"),
    ("--ignore-not-found --ignore-missing", "if-exists"),
    ("--conflict-exit-code --exit-code -E", "busy-exit-code"),
    ("--key --idempotency-key --run-once", "once"),
    ("--success --succeeded --ok --complete", "done"),
    ("--grace-period --kill-after", "grace"),
    ("--weight --count --slots", "permits"),
    ("--kube-context --cluster", "context"),
    ("--ns", "namespace"),
    ("--seq --order --build-number", "sequence"),
    ("--override --ignore-freeze --hotfix", "override-freeze"),
];

/// The error with a better tip than its own, if there is one.
pub fn with_tip(mut error: Error, mut dlock: Command) -> Error {
    if !error.use_stderr() {
        return error;
    }
    dlock.build();
    let parsed = dlock.clone().ignore_errors(true).try_get_matches().ok();
    let verb = parsed.and_then(|matches| dlock.find_subcommand(matches.subcommand_name()?));
    let typed = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let has_spelling_tip = [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand].map(typed) != ["", ""];
    let is_run = verb.is_some_and(|verb| verb.get_name() == "run");
    let [has_dashes, has_n] = ["--", "-n"].map(|word| env::args_os().any(|it| it == word));
    let tip = match error.kind() {
        ErrorKind::InvalidSubcommand => for_command(&typed(ContextKind::InvalidSubcommand))
            .or((has_dashes && !has_spelling_tip).then_some(TAKE))
            .map(str::to_owned),
        ErrorKind::UnknownArgument => for_flag(&typed(ContextKind::InvalidArg), verb.unwrap_or(&dlock), &dlock)
            .or_else(|| (is_run && !has_spelling_tip).then(|| AFTER_DASHES.to_owned())),
        ErrorKind::MissingRequiredArgument if is_run && !has_dashes => Some(AFTER_DASHES.to_owned()),
        ErrorKind::MissingRequiredArgument if is_run && has_n && typed(ContextKind::InvalidArg).contains("LOCK") => {
            Some("-n takes a namespace. To give up at once, as with flock -n, write --no-wait".to_owned())
        }
        _ => None,
    };
    // In `run`, clap's tip to pass a flag after -- would make it the command.
    if is_run {
        error.remove(ContextKind::Suggested);
    }
    if let Some(tip) = tip {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        if let Some(verb) = verb {
            error.insert(ContextKind::Usage, ContextValue::StyledStr(verb.clone().render_usage()));
        }
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

fn for_command(typed: &str) -> Option<&'static str> {
    COMMANDS.iter().find(|(words, _)| lists(words, typed)).map(|(_, tip)| *tip)
}

fn for_flag(typed: &str, verb: &Command, dlock: &Command) -> Option<String> {
    let has = |verb: &Command, long: &str| verb.get_arguments().any(|flag| flag.get_long() == Some(long));
    let mut meant = FLAGS.iter().filter(|(words, _)| lists(words, typed)).map(|(_, long)| *long);
    if let Some(flag) = meant.find_map(|long| verb.get_arguments().find(|flag| flag.get_long() == Some(long))) {
        return Some(format!("did you mean '{flag}'? {}", flag.get_help()?));
    }
    match typed {
        "--force" | "--steal" => Some(BREAK.to_owned()),
        "-x" | "--exclusive" => Some("a hold is exclusive unless it is --shared".to_owned()),
        "-v" | "--version" => for_command("version").map(str::to_owned),
        _ => {
            let owners =
                dlock.get_subcommands().filter(|other| typed.strip_prefix("--").is_some_and(|it| has(other, it)));
            let owners: Vec<_> = owners.map(|owner| format!("`dlock {}`", owner.get_name())).collect();
            (!owners.is_empty())
                .then(|| format!("'{typed}' is a flag of {}, and goes after the subcommand", owners.join(" or ")))
        }
    }
}
