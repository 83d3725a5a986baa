//! The links of README.md and the pages under docs/.

use std::fs;
use std::path::{Path, PathBuf};

/// The lines outside fenced code.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

/// As GitHub derives them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &String| {
        let words = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
    };
    prose(page).iter().filter_map(anchor).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|item| item.unwrap().path());
    let pages =
        docs.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let mut links = Vec::new();
    for page in pages {
        let text = prose(&page).join("\n");
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        links.extend(targets.filter(|link| !link.contains("://")).map(|link| (page.clone(), link.to_owned())));
    }
    assert!(links.len() > 20, "{links:?}");
    links.retain(|(page, link)| !resolves(page, link));
    assert_eq!(links, []);
}
