//! The names in a row of an export. Few of them differ from those of the rows before, so each is decoded once.

use hashbrown::HashMap;

use super::cells::{self, Reading};
use super::columns::Column;
use super::decoder::Row;
use crate::error::Result;
use crate::journal::{Entry, Job};
use crate::name::{Name, ObjectName};

/// Bounds the memory of an export that names very many.
const MOST_OBJECTS: usize = 4096;

#[derive(Default)]
pub struct Names {
    objects: HashMap<Box<[u8]>, (ObjectName, Name)>,
    receiver: [Last; 2],
    job: [Last; 3],
}

/// A column's cell in the row before, and its name. At first both are blank.
#[derive(Default)]
struct Last(Vec<u8>, Name);

impl Last {
    #[inline]
    fn read(&mut self, cell: &[u8], read: fn(&[u8]) -> Reading<Name>) -> Reading<Name> {
        // Not `!=`: on AVX-512, the C library takes hundreds of cycles to compare two empty slices.
        if !self.0.iter().eq(cell) {
            self.1 = read(cell)?;
            cell.clone_into(&mut self.0);
        }
        Ok(self.1)
    }
}

impl Names {
    pub fn decode(&mut self, row: Row<'_>, entry: &mut Entry) -> Result<()> {
        (entry.table, entry.member) = match self.object(row.cell(Column::Object)) {
            Ok((table, _)) if entry.kind.code() == b'R' && table.known().is_none() => {
                return Err(row.refuse(Column::Object, "is empty in an entry about a row"));
            }
            Ok(object) => object,
            Err(_) if !entry.kind.concerns_table() => Default::default(),
            Err(cause) => return Err(row.refuse(Column::Object, cause)),
        };
        let exact = |last: &mut Last, column| row.read(column, |cell| last.read(cell, cells::system_name));
        let shown = |last: &mut Last, column| row.read(column, |cell| last.read(cell, |cell| Ok(cells::name(cell))));
        let ([library, receiver], [user, name, program]) = (&mut self.receiver, &mut self.job);
        entry.receiver = ObjectName::new(exact(library, Column::ReceiverLibrary)?, exact(receiver, Column::Receiver)?);
        let number = cells::number(row.cell(Column::JobNumber)).ok().and_then(|number| number.try_into().ok());
        entry.job = Job {
            number: number.unwrap_or(0),
            user: shown(user, Column::JobUser)?,
            name: shown(name, Column::JobName)?,
            program: shown(program, Column::Program)?,
        };
        Ok(())
    }

    fn object(&mut self, cell: &[u8]) -> Reading<(ObjectName, Name)> {
        if let Some(&known) = self.objects.get(cell) {
            return Ok(known);
        }
        let object = cells::object(cell)?;
        if self.objects.len() == MOST_OBJECTS {
            self.objects.clear();
        }
        self.objects.insert(cell.into(), object);
        Ok(object)
    }
}
