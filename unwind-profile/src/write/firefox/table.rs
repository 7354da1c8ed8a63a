//! The format's tables, which are stored by column.

use serde_json::Value;

/// An object with an array for each column, and with the `length` of them all.
pub(super) fn table<const N: usize>(
    names: [&str; N],
    rows: impl IntoIterator<Item = [Value; N]>,
) -> Value {
    let mut columns = names.map(|_| Vec::new());
    let mut length = 0;
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell));
        length += 1;
    }
    let columns = names.into_iter().zip(columns.map(Value::Array));
    columns.chain([("length", length.into())]).collect()
}
