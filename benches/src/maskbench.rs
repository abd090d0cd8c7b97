//! Reads a folder in MaskBench's format: one `{"schema": .., "tests": [{"valid": .., "data": ..}]}` a file.

use std::error::Error;
use std::path::Path;

use serde_json::Value;

/// One schema and its instances.
pub struct File {
    /// The file's name, without the extension.
    pub name: String,
    /// The schema.
    pub schema: Value,
    /// Whether each instance is valid, and its text.
    pub instances: Vec<(bool, String)>,
}

/// The files of `folder`, by name.
pub fn read(folder: &Path) -> Result<Vec<File>, Box<dyn Error>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let mut file: Value = serde_json::from_slice(&std::fs::read(&path)?)?;
        let tests = file["tests"].as_array().into_iter().flatten();
        let instances = tests.map(|test| (test["valid"] == true, spaced(&test["data"]))).collect();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        files.push(File { name, schema: file["schema"].take(), instances });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// `value` on one line, with `", "` and `": "`.
pub fn spaced(value: &Value) -> String {
    // Strings hold no raw line breaks, so each one here is layout.
    let indented = format!("{value:#}");
    let lines = indented.lines().map(str::trim_start);
    lines.flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }]).collect()
}
