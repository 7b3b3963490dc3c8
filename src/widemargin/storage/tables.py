"""The `table` of a model file."""

from widemargin.tables.model import TableModel

table_to_record, table_from_record = TableModel.to_record, TableModel.from_record
