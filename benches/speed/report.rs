//! The figures, as Markdown tables.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Section {
    pub title: &'static str,
    pub columns: &'static [&'static str],
}

#[derive(Default)]
pub struct Report {
    tables: Vec<(Section, Vec<String>)>,
    misses: usize,
}

impl Report {
    pub fn row(&mut self, section: Section, cells: &[&str]) {
        let line = format!("| {} |", cells.join(" | "));
        eprintln!("{line}");
        match self.tables.iter_mut().find(|(other, _)| *other == section) {
            Some((_, lines)) => lines.push(line),
            None => self.tables.push((section, vec![line])),
        }
    }

    /// A figure that has a goal to meet.
    pub fn judged(&mut self, figure: String, is_met: bool) -> String {
        self.misses += usize::from(!is_met);
        if is_met { format!("**{figure}**") } else { format!("**{figure}, missed**") }
    }

    pub fn has_misses(&self) -> bool {
        self.misses > 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (Section { title, columns }, lines) in &self.tables {
            writeln!(f, "\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()))?;
            writeln!(f, "{}", lines.join("\n"))?;
        }
        Ok(())
    }
}

pub fn seconds(time: f64) -> String {
    if time < 0.5 { format!("{:.0} ms", time * 1e3) } else { format!("{time:.2} s") }
}

pub fn thousands(number: u32) -> String {
    match number / 1000 {
        0 => number.to_string(),
        more => format!("{},{:03}", thousands(more), number % 1000),
    }
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}
