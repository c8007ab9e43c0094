//! What a trace may say about a program's environment and arguments.

use crate::definition::MOST_TEXT_BYTES;

/// The only variables that are recorded. Whole names: a prefix would let `CUDA_TOKEN` in.
pub const RECORDED_VARIABLES: &[&str] = &[
    "CUDA_CACHE_DISABLE",
    "CUDA_CACHE_MAXSIZE",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_DEVICE_WAITS_ON_EXCEPTION",
    "CUDA_DISABLE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
    "CUDA_FORCE_JIT",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_INJECTION64_PATH",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MANAGED_FORCE_DEVICE_ALLOC",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
];

/// Where launchers put a process's rank, most specific first.
pub const RANK_VARIABLES: &[&str] = &["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];

const MASK: &str = "***";
/// An option or variable is secret if one of the words of its name ends in one of these.
const SECRET_WORDS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "key",
    "keys",
    "secrets",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "cookie",
    "signature",
    "sig",
    "dsn",
];
/// How well-known services begin their keys.
const SECRET_PREFIXES: &[&str] = &[
    "hf_",
    "sk-",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "nvapi-",
    "AKIA",
    "eyJ",
];
const SHORTEST_KEY: usize = 20;

/// A command line with its secrets masked, cut to the length that a trace stores.
pub fn mask_command(arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut room = MOST_TEXT_BYTES;
    let mut is_value = false;
    let mut masked = Vec::new();
    for argument in arguments {
        let mut text = if is_value && !argument.starts_with("--") {
            MASK.into()
        } else {
            mask_argument(&argument)
        };
        is_value = argument.starts_with('-') && is_secret_name(&argument);
        if text.len() >= room {
            text.truncate(text.floor_char_boundary(room));
            masked.push(text + "...");
            break;
        }
        room -= text.len() + 1;
        masked.push(text);
    }
    masked
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.chars().all(is_name_part)
        && name
            .split(['-', '_', '.'])
            .any(|word| SECRET_WORDS.iter().any(|end| word.ends_with(end)))
}

/// One argument, which may itself be a script, a URL or JSON.
fn mask_argument(argument: &str) -> String {
    let mut masked = String::new();
    let mut rest = argument;
    while let Some(start) = rest.find(is_name_part) {
        masked += &rest[..start];
        rest = &rest[start..];
        let (word, after) = rest.split_at(rest.find(|c| !is_name_part(c)).unwrap_or(rest.len()));
        let is_key = word.len() >= SHORTEST_KEY
            && SECRET_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        masked += if is_key { MASK } else { word };
        rest = after;
        if let Some((start, end)) = secret_after(word, after, masked.len() == word.len()) {
            masked += &after[..start];
            masked += MASK;
            rest = &after[end..];
        }
    }
    masked + rest
}

/// The span of `after` that `word` marks as secret. `opens` says that it began the argument.
fn secret_after(word: &str, after: &str, opens: bool) -> Option<(usize, usize)> {
    if let Some(address) = after.strip_prefix("://") {
        // A password can hold a slash. A port cannot hold a letter.
        let host = address.split(['/', '@']).next()?;
        let has_password =
            host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let authority =
            address.split(|c: char| c == '/' && !has_password || c.is_whitespace()).next()?;
        return Some((3, 3 + authority.rfind('@')?));
    }
    let is_scheme = word == "Bearer";
    if !is_scheme && !is_secret_name(word) {
        return None;
    }
    let closed = after.strip_prefix(['"', '\'']).unwrap_or(after).trim_start();
    let value = match closed.strip_prefix(['=', ':']) {
        Some(value) => value.trim_start(),
        None if (is_scheme || word.starts_with('-')) && after.starts_with(' ') => closed,
        None => return None,
    };
    let start = after.len() - value.len();
    // Where a quote or a header's colon shows the value's extent, it may hold spaces.
    let length = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].find(quote).map(|end| end + 2),
        _ if opens && word.starts_with('-') => None,
        _ if after.starts_with(':') => value.find(['"', '\'', '\n']),
        _ => value.find(char::is_whitespace),
    };
    Some((start, start + length.unwrap_or(value.len())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn mask(arguments: &[&str]) -> String {
        mask_command(arguments.iter().map(|argument| argument.to_string())).join(" ")
    }

    #[test]
    fn secrets_are_masked() {
        for (arguments, expected) in [
            (&["--token=abc def"][..], "--token=***"),
            (&["--api-key", "abc", "--steps", "5"], "--api-key *** --steps 5"),
            (&["env", "HF_TOKEN=abc", "python"], "env HF_TOKEN=*** python"),
            (&["--use-auth", "--token", "abc"], "--use-auth --token ***"),
            (&["--api-keys=a,b", "db://u:a/b@host/x"], "--api-keys=*** db://***@host/x"),
            (&["wandb.apiKey=abc"], "wandb.apiKey=***"),
            (&["s3://me:abc@host/bucket"], "s3://***@host/bucket"),
            (&["http://host/?sig=abc"], "http://host/?sig=***"),
            (&["-H", "Authorization: Basic abc"], "-H Authorization: ***"),
            (&["-c", "app --password 'a b' --n 3"], "-c app --password *** --n 3"),
            (&["-c", "TOKEN=abc app"], "-c TOKEN=*** app"),
            (&[r#"{"secret": "a b", "n": 1}"#], r#"{"secret": ***, "n": 1}"#),
            (&["login('hf_abcdefghijklmnopqrstuvwxyz')"], "login('***')"),
        ] {
            assert_eq!(mask(arguments), expected);
        }
    }

    #[test]
    fn ordinary_arguments_are_kept() {
        let arguments = ["./key", "--max-tokens=50", "--tokenizer", "gpt2", "http://host/a@b", "é"];
        assert_eq!(mask(&arguments), arguments.join(" "));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_token_never_survives(before in "[a-z =:/@é-]{0,30}", secret in "[A-Z]{12}") {
            let masked = mask(&["sh", "-c", &format!("app {before} x --token={secret} y")]);
            prop_assert!(!masked.contains(&secret), "{masked}");
        }

        #[test]
        fn any_command_fits(text in "(key|--token|://|[ =:@'\"é])*", copies in 0..3000usize) {
            let masked = mask_command(std::iter::repeat_n(text, copies));
            prop_assert!(masked.join(" ").len() <= MOST_TEXT_BYTES + 3);
        }
    }
}
