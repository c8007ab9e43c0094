//! What every page has: the style, the script, and a policy that lets it load nothing.

use crate::names::plain;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Html, html};
use serde_json::Value;
use sha2::{Digest, Sha256};

const STYLES: [&str; 5] = [
    include_str!("vendor/uplot/uPlot.min.css"),
    include_str!("style/colours.css"),
    include_str!("style/page.css"),
    include_str!("style/figures.css"),
    include_str!("style/tables.css"),
];
const UPLOT: &str = concat!(
    "/*\n",
    include_str!("vendor/uplot/LICENSE"),
    "\n*/\n",
    include_str!("vendor/uplot/uPlot.iife.min.js")
);
/// Each after those that it imports.
const MODULES: [&str; 10] = [
    include_str!("script/dom.js"),
    include_str!("script/theme.js"),
    include_str!("script/time.js"),
    include_str!("script/tables.js"),
    include_str!("script/tooltip.js"),
    include_str!("script/zoom.js"),
    include_str!("script/plot.js"),
    include_str!("script/charts.js"),
    include_str!("script/timeline.js"),
    include_str!("script/main.js"),
];

/// An inline module can import nothing, so they all become one. Lines end as a browser's parser
/// makes them end, whatever the checkout did, or the hash would not match.
fn script() -> String {
    let lines = [UPLOT].into_iter().chain(MODULES).flat_map(str::lines);
    lines.filter(|line| !line.starts_with("import ")).flat_map(|line| [line, "\n"]).collect()
}

/// Data for the script. With no `<` in it, no name can end the element.
pub fn data(value: &Value) -> Html {
    let json = value.to_string().replace('<', "\\u003c");
    html! { script type="application/json" { (Html::from_already_escaped(json)) } }
}

/// A section with nothing in it is left out.
pub fn document<const N: usize>(
    title: &str,
    top: Html,
    sections: [(&str, Html); N],
    footer: Html,
) -> String {
    let mut sections = Vec::from(sections.map(|(heading, html)| (heading, html.into_string())));
    sections.retain(|(_, content)| !content.is_empty());
    let id = |heading: &str| heading.to_lowercase().replace(' ', "-");
    let body = html! {
        nav {
            b { "cuwhy" }
            div { @for (heading, _) in &sections { a href={ "#" (id(heading)) } { (heading) } } }
            button #theme title="Switch between light and dark" { "Theme" }
        }
        main {
            (top)
            @for (heading, content) in sections {
                section id=(id(heading)) { h2 { (heading) } (Html::from_already_escaped(content)) }
            }
        }
        footer { (footer) }
    };
    let script = script();
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; \
         base-uri 'none'; form-action 'none'",
        BASE64_STANDARD.encode(Sha256::digest(&script))
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "cuwhy: " (plain(title)) }
                style { @for style in STYLES { (Html::from_already_escaped_const(style)) } }
            }
            body {
                (Html::from_already_escaped(plain(&body.into_string())))
                script type="module" { (Html::from_already_escaped(script)) }
            }
        }
    };
    page.into_string()
}
