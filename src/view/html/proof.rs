//! The page of `prove`.

use super::document::document;
use super::parts::{prose, verdict};
use crate::prove::{Proof, Trial};
use crate::view::proof::{closing, gain, opening, remarks};
use crate::view::screen::Tone;
use maud::{Html, html};

fn card(trial: &Trial) -> Html {
    let (tone, summary) = gain(trial);
    let tone = match tone {
        Tone::Good => "good",
        Tone::Warning => "warning",
        _ => "note",
    };
    let body =
        html! { @for remark in remarks(trial) { p { (remark) } } p.fix { (prose(&trial.fix)) } };
    verdict(tone, "", &summary, trial.id, body)
}

pub fn render(proof: &Proof) -> String {
    let title = "What the cures gain";
    let top = html! { h1 { (title) } @for line in opening(proof) { p { (line) } } };
    let trials = html! { @for trial in &proof.trials { (card(trial)) } };
    document(
        title,
        top,
        [("Trials", trials)],
        html! { @for line in closing(proof) { p { (line) } } },
    )
}
